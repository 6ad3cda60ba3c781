#include "tools/run/tool_queries.hpp"

#include "utils/host_name.hpp"
#include "utils/text.hpp"

namespace tenon::tools {
namespace {

pmix_proc_state_t state_of(const JobState::Rank& rank) {
    if (rank.abort) return PMIX_PROC_STATE_CALLED_ABORT;
    if (rank.ending && rank.ending->by_signal) return PMIX_PROC_STATE_ABORTED_BY_SIG;
    if (rank.ending) return rank.ending->number == 0 ? PMIX_PROC_STATE_TERMINATED : PMIX_PROC_STATE_TERM_NON_ZERO;
    if (rank.process == 0) return PMIX_PROC_STATE_LAUNCH_UNDERWAY;
    return rank.started > rank.finished ? PMIX_PROC_STATE_CONNECTED : PMIX_PROC_STATE_RUNNING;
}

void add_process_table(const char* key, const JobState::Job& job, base::PmixInfo& answers) {
    std::string host = utils::host_name();
    std::vector<JobState::Program> programs = job.programs;
    std::vector<pmix_proc_info_t> table;
    table.reserve(job.ranks.size());
    for (JobState::Program& program : programs) {
        for (int left = program.ranks; left > 0; --left) {
            const JobState::Rank& rank = job.ranks.at(table.size());
            table.push_back({base::process_of(job.name, static_cast<pmix_rank_t>(table.size())), host.data(),
                             program.name.data(), rank.process, rank.ending ? rank.ending->status() : 0,
                             state_of(rank)});
        }
    }
    const pmix_data_array_t array{PMIX_PROC_INFO, table.size(), table.data()};
    answers.add(key, &array, PMIX_DATA_ARRAY);
}

std::string held_ranks(const JobState::Job& job) {
    std::vector<std::string> held;
    for (std::size_t rank = 0; rank < job.ranks.size(); ++rank) {
        if (job.ranks[rank].is_held) held.push_back(std::to_string(rank));
    }
    return utils::join(held, ",");
}

}  // namespace

void answer_query(const pmix_query_t& query, const JobState::Job& job, base::PmixInfo& answers) {
    const pmix_value_t* const named = base::find_value({query.qualifiers, query.nqual}, PMIX_NSPACE, PMIX_STRING);
    const bool is_of_job =
        !job.ranks.empty() && (named == nullptr || named->data.string == nullptr || job.name == named->data.string);
    for (char* const* key = query.keys; key != nullptr && *key != nullptr; ++key) {
        const std::string_view asked = *key;
        if (asked == PMIX_QUERY_NAMESPACES) answers.add(*key, job.ranks.empty() ? "" : job.name.c_str(), PMIX_STRING);
        if (asked == PMIX_QUERY_DEBUG_SUPPORT) answers.add(*key, PMIX_DEBUG_STOP_IN_INIT, PMIX_STRING);
        if (!is_of_job) continue;
        if (asked == PMIX_QUERY_PROC_TABLE || asked == PMIX_QUERY_LOCAL_PROC_TABLE)
            add_process_table(*key, job, answers);
        if (asked == held_ranks_query) answers.add(*key, held_ranks(job).c_str(), PMIX_STRING);
    }
}

}  // namespace tenon::tools
