#include "tools/run/run.hpp"

#include "tools/exit_status.hpp"
#include "tools/run/hand_over.hpp"
#include "tools/run/output_forwarder.hpp"
#include "tools/run/supervisor.hpp"
#include "tools/run/watchdog.hpp"
#include "utils/log.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdlib>
#include <future>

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

void warn_of_surprises(const JobSettings& settings, int ranks) {
    if (ranks == 1) return;
    const params::Parameter& alone = settings.configuration->parameters().at("startup_alone");
    if (alone.value.boolean()) utils::report(alone.describe() + ", so each process is a job of one rank.");
}

bool are_one_file(int first, int second) {
    struct stat one{};
    struct stat other{};
    return ::fstat(first, &one) == 0 && ::fstat(second, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

/// The verdict follows the ranks' own errors, and does not wait for a reader of their output.
int conclude(const Outcome& outcome, OutputForwarder& errors, OutputForwarder& output) {
    auto flushed = std::async(std::launch::async, [&] {
        const std::string lost_errors = errors.finish();
        if (!outcome.message.empty()) utils::report(outcome.message);
        const std::string lost_output = output.finish();
        return lost_output.empty() ? lost_errors : lost_output;
    });
    if (outcome.request_to_end && flushed.wait_for(std::chrono::seconds(2)) != std::future_status::ready) {
        ::_exit(128 + outcome.request_to_end->number);
    }
    const std::string why_lost = flushed.get();
    if (!why_lost.empty()) utils::report("some of the job's output is lost: " + why_lost);

    // A shell leaves its loop only if the command has died of the interrupt.
    const bool was_interrupted = outcome.request_to_end && outcome.request_to_end->was_typed;
    if (was_interrupted && outcome.status == 128 + SIGINT) ::raise(SIGINT);
    return outcome.status == success && !why_lost.empty() ? failure : outcome.status;
}

}  // namespace

int run(const RunOptions& options) {
    open_closed_standard_streams();
    const JobSettings settings(options.settings);
    const std::string program = find_program(options.command.front(), settings.environment);
    warn_of_surprises(settings, options.ranks);
    if (needs_another_launcher(options, settings.environment)) hand_over(options, settings, program);
    const rlimit open_files = make_room_for(options.ranks);

    // hwloc's plugins only find devices, and take longer to load than the rest of a small job. The ranks' environment
    // has been taken already.
    ::setenv("HWLOC_PLUGINS_PATH", "", 0);
    const SignalInbox signals;
    std::optional<Watchdog> watchdog(std::in_place);
    const base::Machine machine(base::allowed_cpus());
    const std::vector<base::CpuSet> shares = place_ranks(options, machine);
    PmixServer server(options.ranks, machine);

    // Two threads that wrote to one file could mix their lines.
    OutputForwarder output(STDOUT_FILENO);
    OutputForwarder separate_errors(STDERR_FILENO);
    OutputForwarder& errors = are_one_file(STDOUT_FILENO, STDERR_FILENO) ? output : separate_errors;
    std::deque<RankProcess> ranks;
    const utils::FileDescriptor no_input(::open("/dev/null", O_RDONLY | O_CLOEXEC));
    for (int rank = 0; rank < options.ranks; ++rank) {
        const utils::FileDescriptor standard_output = output.add();
        const utils::FileDescriptor standard_error = errors.add();
        RankProcess::Launch launch{
            .program = program,
            .arguments = options.command,
            .environment = settings.environment,
            .streams = {rank == 0 ? STDIN_FILENO : no_input.get(), standard_output.get(), standard_error.get()},
            .cpus = shares[static_cast<std::size_t>(rank)],
            .signal_mask = signals.original_mask(),
            .open_files = open_files,
            .watch_list = watchdog->list()};
        server.admit(rank, launch.environment);
        ranks.emplace_back(std::move(launch));
    }
    output.start();
    separate_errors.start();

    const Outcome outcome = supervise(ranks, server, signals);
    watchdog.reset();
    signals.close();
    const int status = conclude(outcome, errors, output);
    server.set_exit_status(status);
    return status;
}

}  // namespace tenon::tools
