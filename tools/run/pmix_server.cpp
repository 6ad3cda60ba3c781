#include "tools/run/pmix_server.hpp"

#include "base/bootstrap/bootstrap.hpp"
#include "base/bootstrap/pmix_limits.hpp"
#include "tools/run/connections.hpp"
#include "tools/run/pmix_events.hpp"
#include "tools/run/socket_owner.hpp"
#include "utils/host_name.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>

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

void add_array(base::PmixInfo& to, const char* key, base::PmixInfo& items) {
    const pmix_data_array_t array{PMIX_INFO, items.size(), items.data()};
    to.add(key, &array, PMIX_DATA_ARRAY);
}

// PMIx calls a program an application. Once it is given data of a process, it derives none from the job's maps.
void describe_programs(const std::vector<Program>& programs, base::PmixInfo& job) {
    const auto count = static_cast<std::uint32_t>(programs.size());
    job.add(PMIX_JOB_NUM_APPS, &count, PMIX_UINT32);
    const std::string host = utils::host_name();
    const std::uint32_t node = 0;
    pmix_rank_t rank = 0;
    for (std::uint32_t number = 0; number < count; ++number) {
        const auto size = static_cast<std::uint32_t>(programs[number].ranks);
        base::PmixInfo program;
        program.add(PMIX_APPNUM, &number, PMIX_UINT32).add(PMIX_APP_SIZE, &size, PMIX_UINT32);
        program.add(PMIX_APPLDR, &rank, PMIX_PROC_RANK);
        program.add(PMIX_APP_ARGV, utils::join(programs[number].command, " ").c_str(), PMIX_STRING);
        add_array(job, PMIX_APP_INFO_ARRAY, program);
        for (pmix_rank_t in_program = 0; in_program < size; ++in_program, ++rank) {
            const auto on_node = static_cast<std::uint16_t>(rank);
            base::PmixInfo process;
            process.add(PMIX_RANK, &rank, PMIX_PROC_RANK).add(PMIX_APPNUM, &number, PMIX_UINT32);
            process.add(PMIX_APP_RANK, &in_program, PMIX_PROC_RANK).add(PMIX_HOSTNAME, host.c_str(), PMIX_STRING);
            process.add(PMIX_LOCAL_RANK, &on_node, PMIX_UINT16).add(PMIX_NODE_RANK, &on_node, PMIX_UINT16);
            add_array(job, PMIX_PROC_INFO_ARRAY, process.add(PMIX_NODEID, &node, PMIX_UINT32));
        }
    }
}

}  // namespace

template <class Change>
pmix_status_t PmixServer::note(const pmix_proc_t* process, Change change) {
    running->state_.change([&](JobState::Job& job) {
        if (job.name == process->nspace && process->rank < job.ranks.size()) change(job.ranks[process->rank]);
    });
    return PMIX_OPERATION_SUCCEEDED;
}

bool PmixServer::admit() const {
    if (!can_recognise_own_sockets()) return true;
    const Handshakes found = drop_untrusted_connections([&](int socket, uid_t owner) {
        log(fmt::format("tenon: a process of user {} may not join the job, which is user {}'s.", owner, ::geteuid()));
        // Its PMIx_Init would hang if it lost the connection before it has sent its first request.
        pollfd request{socket, POLLIN, 0};
        ::poll(&request, 1, 1000);
    });
    return found.kept != 0 || found.dropped == 0;
}

pmix_server_module_t PmixServer::callbacks() {
    using std::size_t;
    pmix_server_module_t on{};
    on.client_connected2 = [](const pmix_proc_t* process, void*, pmix_info_t*, size_t, pmix_op_cbfunc_t,
                              void*) -> pmix_status_t {
        if (!running->admit()) return PMIX_OPERATION_SUCCEEDED;  // PMIx 4.2 ignores a refusal
        return note(process, [](JobState::Rank& rank) { ++rank.started; });
    };
    on.client_finalized = [](const pmix_proc_t* process, void*, pmix_op_cbfunc_t, void*) {
        return note(process, [](JobState::Rank& rank) { ++rank.finished; });
    };
    on.abort = [](const pmix_proc_t* process, void*, int status, const char* message, pmix_proc_t*, size_t,
                  pmix_op_cbfunc_t, void*) {
        return note(process, [&](JobState::Rank& rank) { rank.abort = {status, message == nullptr ? "" : message}; });
    };
    // All ranks are local, so no fence should reach the host. But when a rank dies in a fence, the library may take the
    // fence for a global one, and then calls this entry without checking that it is set.
    on.fence_nb = [](const pmix_proc_t*, size_t, const pmix_info_t*, size_t, char*, size_t, pmix_modex_cbfunc_t reply,
                     void* request) -> pmix_status_t {
        reply(PMIX_ERR_PARTIAL_SUCCESS, nullptr, 0, request, nullptr, nullptr);
        return PMIX_SUCCESS;
    };
    // The library serves requests for clean-up itself, but only if the host has this entry.
    on.job_control = [](const pmix_proc_t*, const pmix_proc_t*, size_t, const pmix_info_t* directives, size_t count,
                        pmix_info_cbfunc_t, void*) -> pmix_status_t {
        if (const pmix_value_t* rank = base::find_value({directives, count}, base::blame_directive, PMIX_INT))
            running->state_.change([&](JobState::Job& job) { job.blamed = job.blamed.value_or(rank->data.integer); });
        return PMIX_ERR_NOT_SUPPORTED;
    };
    on.log = [](const pmix_proc_t*, const pmix_info_t* entries, size_t count, const pmix_info_t*, size_t,
                pmix_op_cbfunc_t reply, void* request) {
        const pmix_value_t* const text = base::find_value({entries, count}, PMIX_LOG_STDERR, PMIX_STRING);
        const bool is_logged = text != nullptr && text->data.string != nullptr && running->log(text->data.string);
        running->state_.defer([=] { reply(is_logged ? PMIX_SUCCESS : PMIX_ERR_NOT_AVAILABLE, request); });
    };

    on.tool_connected = [](pmix_info_t* details, size_t count, pmix_tool_connection_cbfunc_t reply, void* request) {
        running->tool_server_.connect({details, count}, reply, request);
    };
    on.query = [](pmix_proc_t*, pmix_query_t* queries, size_t count, pmix_info_cbfunc_t reply, void* request) {
        return running->tool_server_.query({queries, count}, reply, request);
    };
    on.iof_pull = [](const pmix_proc_t*, size_t, const pmix_info_t*, size_t, pmix_iof_channel_t, pmix_op_cbfunc_t,
                     void*) { return running->tool_server_.pull_output(); };
    on.push_stdin = [](const pmix_proc_t*, const pmix_proc_t* targets, size_t target_count,
                       const pmix_info_t* directives, size_t count, const pmix_byte_object_t* bytes,
                       pmix_op_cbfunc_t reply, void* request) {
        return running->tool_server_.push_input({targets, target_count}, {directives, count}, bytes, reply, request);
    };
    on.spawn = [](const pmix_proc_t*, const pmix_info_t* directives, size_t count, const pmix_app_t* programs,
                  size_t program_count, pmix_spawn_cbfunc_t reply, void* request) {
        return running->tool_server_.spawn({directives, count}, {programs, program_count}, reply, request);
    };
    on.notify_event = [](pmix_status_t event, const pmix_proc_t*, pmix_data_range_t, pmix_info_t* details, size_t count,
                         pmix_op_cbfunc_t, void*) -> pmix_status_t {
        if (event == PMIX_DEBUGGER_RELEASE) running->tool_server_.release({details, count});
        return PMIX_OPERATION_SUCCEEDED;
    };
    return on;
}

// Registers a handler for PMIX_READY_FOR_DEBUG. It must come first, because the library's own handler does not pass the
// event on.
void PmixServer::listen_for_ready_ranks() {
    const pmix_notification_fn_t on_ready = [](std::size_t, pmix_status_t, const pmix_proc_t* source, pmix_info_t*,
                                               std::size_t, pmix_info_t*, std::size_t,
                                               pmix_event_notification_cbfunc_fn_t pass_on, void* chain) {
        running->tool_server_.note_ready(*source);
        pass_on(PMIX_EVENT_ACTION_COMPLETE, nullptr, 0, nullptr, nullptr, chain);
    };
    pmix_status_t event = PMIX_READY_FOR_DEBUG;
    base::PmixInfo how;
    how.add(PMIX_EVENT_HDLR_FIRST, true);
    const pmix_status_t handler =
        PMIx_Register_event_handler(&event, 1, how.data(), how.size(), on_ready, nullptr, nullptr);
    if (handler < 0) check(handler, "listen for ranks that wait for a debugger");
}

PmixServer::PmixServer(const base::Machine& machine, const std::string& folder, JobState& state,
                       ToolServer& tool_server, utils::FileDescriptor diagnostics)
    : state_(state),
      tool_server_(tool_server),
      diagnostics_(std::move(diagnostics)),
      name_(launcher_of(state.name())),
      has_parent_tool_(std::getenv(PMIX_LAUNCHER_RNDZ_URI) != nullptr) {
    // The other stores keep files, which a killed launcher would leave behind.
    ::setenv("PMIX_MCA_gds", "hash", 1);
    // A rank in a user namespace has another id there, and cannot pass PMIx's check. `admit` asks the kernel instead.
    // PMIx offers the method `none` only if this variable has those letters. The value excludes no method, since a tool
    // may choose munge, and a list must not name one that is not installed.
    if (can_recognise_own_sockets()) ::setenv("PMIX_MCA_psec", "^nonexistent", 0);
    // PMIx keeps this many pieces of output that no tool has taken.
    ::setenv("PMIX_MCA_pmix_max_iof_cache", "16", 1);

    // Left to itself, PMIx would read the topology again, devices and all, which is half of a small job's time.
    std::string source = "hwloc";
    const pmix_topology_t topology{source.data(), machine.topology()};
    directives_.add(PMIX_TOPOLOGY2, &topology, PMIX_TOPO).add(PMIX_IOF_LOCAL_OUTPUT, false);
    directives_.add(PMIX_SERVER_NSPACE, name_.nspace, PMIX_STRING).add(PMIX_SERVER_RANK, &name_.rank, PMIX_PROC_RANK);
    if (!folder.empty())
        directives_.add(PMIX_SERVER_TOOL_SUPPORT, true).add(PMIX_SERVER_TMPDIR, folder.c_str(), PMIX_STRING);

    running = this;
    pmix_server_module_t module = callbacks();
    const base::HomeForPmix home;
    const pmix_status_t status = PMIx_server_init(&module, directives_.data(), directives_.size());
    if (status != PMIX_SUCCESS) {
        base::blame_thread_limit_if_reached();
        throw Error(
            fmt::format("cannot start the job's PMIx server: {}. It needs the loopback interface to be up, and a "
                        "TMPDIR that it can write to",
                        PMIx_Error_string(status)));
    }
}

// PMIx_server_finalize may hang or crash (see `set_exit_status`), but it cannot be skipped: it removes the files that
// ranks have registered for clean-up.
PmixServer::~PmixServer() {
    tool_server_.input().stop();
    static volatile std::sig_atomic_t status_on_fault = 0;
    status_on_fault = exit_status_;
    constexpr std::array faults = {SIGALRM, SIGSEGV, SIGBUS, SIGABRT};
    for (const int number : faults) std::signal(number, [](int) { ::_exit(status_on_fault); });
    ::alarm(exit_status_ == 0 ? 2 : 1);  // a job ends within two seconds of a failure
    PMIx_server_finalize();
    ::alarm(0);
    for (const int number : faults) std::signal(number, SIG_DFL);
}

void PmixServer::take_launch_directives(JobSpec& spec) const {
    if (!has_parent_tool_) return;
    const pmix_proc_t launcher = base::process_of(name_.nspace);
    base::PmixInfo how;
    how.add(PMIX_OPTIONAL, true);
    pmix_value_t* found = nullptr;
    const pmix_status_t status = PMIx_Get(&launcher, PMIX_LAUNCH_DIRECTIVES, how.data(), how.size(), &found);
    const base::PmixValue value(found);
    if (status == PMIX_SUCCESS && value->type == PMIX_DATA_ARRAY && value->data.darray->type == PMIX_INFO)
        spec.apply({static_cast<const pmix_info_t*>(value->data.darray->array), value->data.darray->size});
}

void PmixServer::register_job(const JobSpec& spec, const std::map<std::string, std::string>& values) {
    size_ = spec.ranks();
    const auto size = static_cast<std::uint32_t>(size_);
    std::string all_ranks = "0";
    for (int rank = 1; rank < size_; ++rank) all_ranks += fmt::format(",{}", rank);
    state_.change([&](JobState::Job& job) {
        for (const Program& program : spec.programs) job.programs.push_back({program.command.front(), program.ranks});
        job.ranks.assign(size, {.is_held = spec.stops_in_init});
    });

    base::PmixInfo job;
    job.add(PMIX_JOB_SIZE, &size, PMIX_UINT32).add(PMIX_UNIV_SIZE, &size, PMIX_UINT32);
    job.add(PMIX_NODE_MAP, compress(PMIx_generate_regex, utils::host_name()).get(), PMIX_REGEX);
    job.add(PMIX_PROC_MAP, compress(PMIx_generate_ppn, all_ranks).get(), PMIX_REGEX);
    if (spec.programs.size() > 1) describe_programs(spec.programs, job);
    if (spec.stops_in_init) {
        job.add(PMIX_DEBUG_STOP_IN_INIT, true);
        listen_for_ready_ranks();
    }
    for (const auto& [key, value] : values) job.add_bytes(base::job_key(key).c_str(), base::as_stored(value));
    check(PMIx_server_register_nspace(base::process_of(state_.name()).nspace, size_, job.data(), job.size(), nullptr,
                                      nullptr),
          "register the job");

    for (pmix_rank_t rank = 0; rank < size; ++rank) {
        const pmix_proc_t process = base::process_of(state_.name(), rank);
        check(PMIx_server_register_client(&process, ::geteuid(), ::getegid(), this, nullptr, nullptr),
              "register a rank");
    }
}

void PmixServer::set_up_environment(int rank, utils::Environment& environment) const {
    for (const char* launchers_own : {PMIX_LAUNCHER_RNDZ_URI, PMIX_LAUNCHER_RNDZ_FILE, PMIX_KEEPALIVE_PIPE,
                                      "PMIX_SERVER_NSPACE", "PMIX_SERVER_RANK"})
        environment.erase(launchers_own);
    const pmix_proc_t process = base::process_of(state_.name(), static_cast<pmix_rank_t>(rank));
    environment["PMIX_MCA_gds"] = "hash";
    Place{rank, size_, rank, size_}.write_to(environment);
    char** entries = nullptr;
    const pmix_status_t status = PMIx_server_setup_fork(&process, &entries);
    for (auto& [name, value] : utils::read_environment(entries)) environment[name] = value;
    PMIX_ARGV_FREE(entries);
    check(status, "prepare a rank's environment");
}

// PMIx's thread must never block on the pipe. Only a quarter of its capacity is used, because its pages may be half
// empty.
bool PmixServer::log(std::string_view text) const {
    int waiting = 0;
    if (::ioctl(diagnostics_.get(), FIONREAD, &waiting) != 0 ||
        waiting + std::ssize(text) >= ::fcntl(diagnostics_.get(), F_GETPIPE_SZ) / 4)
        return false;
    return utils::write_all(diagnostics_.get(), std::string(text) + (text.ends_with('\n') ? "" : "\n"));
}

}  // namespace tenon::tools
