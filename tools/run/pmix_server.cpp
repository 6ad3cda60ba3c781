#include "tools/run/pmix_server.hpp"

#include "utils/errno_text.hpp"
#include "utils/host_name.hpp"
#include "utils/random_token.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <pmix_server.h>
#include <sys/eventfd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <memory>

namespace tenon::tools {
namespace {

using MallocText = std::unique_ptr<char, decltype(&std::free)>;

void check(pmix_status_t status, std::string_view action) {
    if (!base::succeeded(status)) throw Error(fmt::format("PMIx cannot {}: {}", action, PMIx_Error_string(status)));
}

MallocText compress(pmix_status_t (*generate)(const char*, char**), const std::string& list) {
    char* compressed = nullptr;
    check(generate(list.c_str(), &compressed), "describe the job");
    return {compressed, std::free};
}

pmix_proc_t process_of(const std::string& job, int rank) {
    pmix_proc_t process{};
    job.copy(process.nspace, PMIX_MAX_NSLEN);
    process.rank = static_cast<pmix_rank_t>(rank);
    return process;
}

}  // namespace

template <class Change>
pmix_status_t PmixServer::note(const pmix_proc_t* process, void* server, Change change) {
    auto* self = static_cast<PmixServer*>(server);
    if (self == nullptr || process->rank >= self->records_.size()) return PMIX_ERR_BAD_PARAM;
    const std::scoped_lock lock(self->mutex_);
    change(self->records_[process->rank]);
    ::eventfd_write(self->news_.get(), 1);
    return PMIX_OPERATION_SUCCEEDED;
}

PmixServer::Library::Library(const base::Machine& machine) {
    // The other stores keep files, which a killed launcher would leave behind.
    ::setenv("PMIX_MCA_gds", "hash", 1);

    pmix_server_module_t callbacks{};
    callbacks.client_connected2 = [](const pmix_proc_t* process, void* server, pmix_info_t*, std::size_t,
                                     pmix_op_cbfunc_t,
                                     void*) { return note(process, server, [](Record& record) { ++record.started; }); };
    callbacks.client_finalized = [](const pmix_proc_t* process, void* server, pmix_op_cbfunc_t, void*) {
        return note(process, server, [](Record& record) { ++record.finished; });
    };
    callbacks.abort = [](const pmix_proc_t* process, void* server, int status, const char* message, pmix_proc_t*,
                         std::size_t, pmix_op_cbfunc_t, void*) {
        return note(process, server,
                    [&](Record& record) { record.abort = {status, message == nullptr ? "" : message}; });
    };
    // The library serves requests for clean-up itself, but only if the host has this entry.
    callbacks.job_control = [](const pmix_proc_t*, const pmix_proc_t*, std::size_t, const pmix_info_t*, std::size_t,
                               pmix_info_cbfunc_t, void*) -> pmix_status_t { return PMIX_ERR_NOT_SUPPORTED; };

    // Left to itself, PMIx would read the topology again, devices and all, which is half of a small job's time.
    std::string source = "hwloc";
    const pmix_topology_t topology{source.data(), machine.topology()};
    directives.add(PMIX_TOPOLOGY2, &topology, PMIX_TOPO);

    const pmix_status_t status = PMIx_server_init(&callbacks, directives.data(), directives.size());
    if (status != PMIX_SUCCESS) {
        throw Error(
            fmt::format("cannot start the job's PMIx server: {}. It needs the loopback interface to be up, and a "
                        "TMPDIR that it can write to",
                        PMIx_Error_string(status)));
    }
}

// It cannot be left out, since it removes the files that ranks have registered for clean-up.
PmixServer::Library::~Library() {
    static volatile std::sig_atomic_t status_on_fault = 0;
    status_on_fault = exit_status;
    constexpr std::array faults = {SIGALRM, SIGSEGV, SIGBUS, SIGABRT};
    for (const int number : faults) std::signal(number, [](int) { ::_exit(status_on_fault); });
    ::alarm(2);
    PMIx_server_finalize();
    ::alarm(0);
    for (const int number : faults) std::signal(number, SIG_DFL);
}

PmixServer::PmixServer(int ranks, const base::Machine& machine)
    : name_(fmt::format("tenon.{}.{:08x}", ::getpid(), utils::random_token() >> 32)),
      news_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      records_(static_cast<std::size_t>(ranks)),
      library_(machine) {
    if (!news_) throw Error("cannot make an eventfd: " + utils::errno_text());
    register_job(ranks);
}

void PmixServer::register_job(int ranks) {
    std::string all_ranks = "0";
    for (int rank = 1; rank < ranks; ++rank) all_ranks += fmt::format(",{}", rank);
    const auto size = static_cast<std::uint32_t>(ranks);
    base::PmixInfo job;
    job.add(PMIX_JOB_SIZE, &size, PMIX_UINT32).add(PMIX_UNIV_SIZE, &size, PMIX_UINT32);
    job.add(PMIX_NODE_MAP, compress(PMIx_generate_regex, utils::host_name()).get(), PMIX_REGEX);
    job.add(PMIX_PROC_MAP, compress(PMIx_generate_ppn, all_ranks).get(), PMIX_REGEX);
    check(PMIx_server_register_nspace(process_of(name_, 0).nspace, ranks, job.data(), job.size(), nullptr, nullptr),
          "register the job");

    for (int rank = 0; rank < ranks; ++rank) {
        const pmix_proc_t process = process_of(name_, rank);
        check(PMIx_server_register_client(&process, ::geteuid(), ::getegid(), this, nullptr, nullptr),
              "register a rank");
    }
}

void PmixServer::admit(int rank, utils::Environment& environment) {
    const pmix_proc_t process = process_of(name_, rank);
    environment["PMIX_MCA_gds"] = "hash";
    char** entries = nullptr;
    const pmix_status_t status = PMIx_server_setup_fork(&process, &entries);
    for (auto& [name, value] : utils::read_environment(entries)) environment[name] = value;
    pmix_argv_free(entries);
    check(status, "prepare a rank's environment");
}

std::vector<PmixServer::Record> PmixServer::take_records() {
    const std::scoped_lock lock(mutex_);
    eventfd_t changes = 0;
    ::eventfd_read(news_.get(), &changes);
    return records_;
}

}  // namespace tenon::tools
