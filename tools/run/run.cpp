#include "tools/run/run.hpp"

#include "tools/exit_status.hpp"
#include "tools/run/output_forwarder.hpp"
#include "tools/run/supervisor.hpp"
#include "tools/run/terminal_input.hpp"
#include "utils/log.hpp"

#include <fmt/core.h>

#include <cstdlib>

namespace tenon::tools {
namespace {

/// Or the first pipes would take their numbers.
void open_closed_standard_streams() {
    for (int stream = 0; stream < 3; ++stream) {
        if (::fcntl(stream, F_GETFD) < 0 && ::open("/dev/null", O_RDWR) != stream) throw Error("cannot open /dev/null");
    }
}

/// Each rank costs two pipes and a socket. Returns the limit as it was, for the ranks.
rlimit make_room_for(int ranks) {
    rlimit original{};
    ::getrlimit(RLIMIT_NOFILE, &original);
    const rlim_t needed = 3 * static_cast<rlim_t>(ranks) + 32;
    if (needed > original.rlim_max) {
        throw UsageError(fmt::format("{} ranks need {} open files, and the limit is {}. Raise `ulimit -Hn`", ranks,
                                     needed, original.rlim_max));
    }
    const rlimit raised{original.rlim_max, original.rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &raised);
    return original;
}

std::vector<base::CpuSet> place_ranks(const RunOptions& options, const base::Machine& machine) {
    const std::vector<base::CpuSet> shares =
        options.binds ? machine.divide(options.ranks)
                      : std::vector(static_cast<std::size_t>(options.ranks), base::allowed_cpus());
    for (std::size_t rank = 0; options.reports_bindings && rank < shares.size(); ++rank) {
        utils::report(fmt::format("rank {} runs on CPUs {}", rank, base::describe(shares[rank])));
    }
    return shares;
}

}  // namespace

int run(const RunOptions& options) {
    open_closed_standard_streams();
    const JobSettings settings(options.settings);
    const std::string program = find_program(options.command.front(), settings.environment);
    const rlimit open_files = make_room_for(options.ranks);

    // hwloc's plugins only find devices, and take longer to load than the rest of a small job. The ranks' environment
    // has been taken already.
    ::setenv("HWLOC_PLUGINS_PATH", "", 0);
    const SignalInbox signals;
    const base::Machine machine(base::allowed_cpus());
    const std::vector<base::CpuSet> shares = place_ranks(options, machine);
    PmixServer server(options.ranks, machine);

    OutputForwarder output;
    std::deque<RankProcess> ranks;
    const utils::FileDescriptor no_input(::open("/dev/null", O_RDONLY | O_CLOEXEC));
    const utils::FileDescriptor typed_input =
        ::isatty(STDIN_FILENO) != 0 ? relay_terminal_input() : utils::FileDescriptor();
    const int first_input = typed_input ? typed_input.get() : STDIN_FILENO;
    for (int rank = 0; rank < options.ranks; ++rank) {
        const utils::FileDescriptor standard_output = output.add(STDOUT_FILENO);
        const utils::FileDescriptor standard_error = output.add(STDERR_FILENO);
        RankProcess::Launch launch{
            .program = program,
            .arguments = options.command,
            .environment = settings.environment,
            .streams = {rank == 0 ? first_input : no_input.get(), standard_output.get(), standard_error.get()},
            .cpus = shares[static_cast<std::size_t>(rank)],
            .signal_mask = signals.original_mask(),
            .open_files = open_files};
        server.admit(rank, launch.environment);
        ranks.emplace_back(std::move(launch));
    }
    output.start();

    const Outcome outcome = supervise(ranks, server, signals);
    signals.close();
    const std::string output_error = output.finish();
    if (!output_error.empty()) utils::report("some of the job's output is lost: " + output_error);
    if (!outcome.message.empty()) utils::report(outcome.message);
    return outcome.status == success && !output_error.empty() ? failure : outcome.status;
}

}  // namespace tenon::tools
