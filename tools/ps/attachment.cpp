#include "tools/ps/attachment.hpp"

#include "base/bootstrap/pmix_limits.hpp"
#include "tools/run/tool_queries.hpp"
#include "utils/at_scope_exit.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <pmix_tool.h>

#include <algorithm>
#include <array>

namespace tenon::tools {
namespace {

/// Makes a PMIx query for `key`, and calls `use` with the answer if there is one of that type.
template <class Use>
void ask(std::string key, const std::string& job, pmix_data_type_t type, Use use) {
    base::PmixInfo qualifiers;
    if (!job.empty()) qualifiers.add(PMIX_NSPACE, job.c_str(), PMIX_STRING);
    std::array<char*, 2> keys = {key.data(), nullptr};
    pmix_query_t query{keys.data(), qualifiers.data(), qualifiers.size()};
    pmix_info_t* answers = nullptr;
    std::size_t count = 0;
    if (PMIx_Query_info(&query, 1, &answers, &count) != PMIX_SUCCESS) return;
    const utils::AtScopeExit free_answers([&] { PMIX_INFO_FREE(answers, count); });
    if (const pmix_value_t* const answer = base::find_value({answers, count}, key, type)) use(*answer);
}

std::vector<std::string> ask_for_list(const std::string& key, const std::string& job) {
    std::vector<std::string> list;
    ask(key, job, PMIX_STRING, [&](const pmix_value_t& answer) {
        if (answer.data.string != nullptr) list = utils::split(answer.data.string, ',');
    });
    return list;
}

}  // namespace

Attachment::Attachment(const std::filesystem::path& contact) {
    const std::uint32_t attempts = 0;
    base::PmixInfo how;
    how.add(PMIX_TOOL_ATTACHMENT_FILE, contact.c_str(), PMIX_STRING)
        .add(PMIX_CONNECT_MAX_RETRIES, &attempts, PMIX_UINT32);
    const base::HomeForPmix home;
    const pmix_status_t status = PMIx_tool_init(&self_, how.data(), how.size());
    if (status != PMIX_SUCCESS) throw Error(std::string("PMIx cannot attach: ") + PMIx_Error_string(status));
}

Attachment::~Attachment() { PMIx_tool_finalize(); }

std::vector<std::string> Attachment::jobs() const { return ask_for_list(PMIX_QUERY_NAMESPACES, ""); }

std::vector<Attachment::Process> Attachment::processes_of(const std::string& job) const {
    std::vector<Process> processes;
    ask(PMIX_QUERY_PROC_TABLE, job, PMIX_DATA_ARRAY, [&](const pmix_value_t& answer) {
        const pmix_data_array_t* const table = answer.data.darray;
        if (table == nullptr || table->type != PMIX_PROC_INFO) return;
        for (const pmix_proc_info_t& one : std::span(static_cast<const pmix_proc_info_t*>(table->array), table->size)) {
            processes.push_back({static_cast<int>(one.proc.rank), one.hostname == nullptr ? "" : one.hostname,
                                 one.executable_name == nullptr ? "" : one.executable_name, one.pid, one.state});
        }
    });
    std::ranges::sort(processes, {}, &Process::rank);
    return processes;
}

std::set<int> Attachment::held_ranks_of(const std::string& job) const {
    std::set<int> held;
    if (!knows_held_ranks(job)) return held;
    for (const std::string& rank : ask_for_list(held_ranks_query, job)) held.insert(std::stoi(rank));
    return held;
}

void Attachment::release(const std::string& job) const {
    const pmix_proc_t all = base::process_of(job);
    base::PmixInfo details;
    details.add(PMIX_EVENT_CUSTOM_RANGE, &all, PMIX_PROC).add(PMIX_EVENT_NON_DEFAULT, true);
    const pmix_status_t status = PMIx_Notify_event(PMIX_DEBUGGER_RELEASE, &self_, PMIX_RANGE_CUSTOM, details.data(),
                                                   details.size(), nullptr, nullptr);
    if (!base::succeeded(status)) throw Error(std::string("PMIx cannot release the job: ") + PMIx_Error_string(status));
    std::ignore = jobs();  // a round trip, whose answer shows that the event has arrived
}

}  // namespace tenon::tools
