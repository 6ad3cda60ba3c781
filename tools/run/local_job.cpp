#include "tools/run/local_job.hpp"

#include "base/bootstrap/bootstrap.hpp"
#include "base/bootstrap/launcher.hpp"
#include "framework/transport/job_blobs.hpp"
#include "tools/exit_status.hpp"
#include "tools/program.hpp"
#include "tools/run/binding.hpp"
#include "tools/run/debugger.hpp"
#include "tools/run/job_output.hpp"
#include "tools/run/pmix_server.hpp"
#include "tools/run/supervisor.hpp"
#include "tools/run/watchdog.hpp"
#include "utils/log.hpp"
#include "utils/quiet_thread.hpp"
#include "utils/random_token.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include <filesystem>
#include <future>

namespace tenon::tools {
namespace {

/// Raises the limit on open files, since each rank needs pipes, files and a socket. Returns the limit that it has
/// found.
rlimit make_room_for(const JobSpec& spec, const RunOptions& options) {
    rlimit original{};
    ::getrlimit(RLIMIT_NOFILE, &original);
    const rlim_t each = 3U + (options.output_folder ? 2U : 0U) + (spec.input.from == Input::From::tools ? 1U : 0U);
    const rlim_t needed = each * static_cast<rlim_t>(spec.ranks()) + 48;
    if (needed > original.rlim_max) {
        throw UsageError(fmt::format("{} ranks need {} open files, and the limit is {}. Raise `ulimit -Hn`",
                                     spec.ranks(), needed, original.rlim_max));
    }
    const rlimit raised{original.rlim_max, original.rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &raised);
    return original;
}

/// Owns all parts of the launcher for a job on this machine. The order of the members matters: the SignalInbox and the
/// Watchdog must exist before any thread starts.
class LocalJob {
public:
    LocalJob(const RunOptions& options, const JobSettings& settings)
        : options_(options),
          settings_(settings),
          spec_{options.programs, settings.environment, options.input, options.stops_in_init},
          tool_server_(state_, options.waits_for_tool ? std::optional(spec_) : std::nullopt),
          output_(std::in_place, options, watchdog_,
                  OutputForwarder::Hooks{
                      [this](Origin origin, std::string_view text) { tool_server_.offer_output(origin, text); },
                      [this](int rank) { ranks_[static_cast<std::size_t>(rank)].signal(SIGPIPE); }}),
          server_(machine_, watchdog_.folder(), state_, tool_server_, output_->add_diagnostics()) {}
    LocalJob(const LocalJob&) = delete;
    LocalJob& operator=(const LocalJob&) = delete;
    ~LocalJob() { output_.reset(); }  // its threads call the server

    int run() {
        server_.take_launch_directives(spec_);
        if (options_.waits_for_tool || spec_.stops_in_init || spec_.input.from == Input::From::tools) require_tools();
        if (options_.waits_for_tool) {
            if (const std::optional<int> signal = start_for_tool()) return 128 + *signal;
        } else {
            start_ranks();
        }
        output_->start();
        if (options_.stops_in_init)
            server_.log(fmt::format("tenon: the ranks wait in PMIx_Init for `tenon ps --release {}`, or a debugger.",
                                    ::getpid()));

        const params::Registry& parameters = settings_.configuration->parameters();
        const Outcome outcome =
            supervise({ranks_, state_, signals_, options_, fatal_limits_, parameters["stall_warning"].duration(),
                       parameters["stall_timeout"].duration(),
                       [this](const std::string& message) { server_.log("tenon: " + message); },
                       [this] { return output_->has_lost_reader(); }});
        watchdog_.spare_groups();
        const std::string file_error = output_->complete_files();
        signals_.close();
        const int status = conclude(outcome, file_error);
        server_.set_exit_status(status);
        return status;
    }

private:
    void require_tools() const {
        if (watchdog_.folder().empty())
            throw Error("no tool could find this job, since no folder can be made in TMPDIR");
    }

    /// Waits for a tool's spawn request, and starts that job. If a signal asks the launcher to end first, returns its
    /// number.
    std::optional<int> start_for_tool() {
        std::optional<ToolServer::Spawn> spawn;
        for (; !(spawn = tool_server_.take_spawn()); std::ignore = state_.take()) {
            std::array<pollfd, 2> watched = {{{signals_.descriptor(), POLLIN, 0}, {state_.wakeup(), POLLIN, 0}}};
            ::poll(watched.data(), watched.size(), -1);
            if (const auto signal = signals_.take(); signal && signal->asks_to_end()) return signal->number;
        }
        try {
            if (spawn->error) std::rethrow_exception(spawn->error);
            spec_ = std::move(spawn->spec);
            start_ranks();
        } catch (const Error&) {
            spawn->reply(nullptr);
            tool_server_.notify_job_end(wrong_usage);
            throw;
        }
        spawn->reply(&state_.name());
        return std::nullopt;
    }

    void start_ranks() {
        make_room_for(spec_, options_);  // a tool may have asked for another job
        const std::vector<base::CpuSet> shares =
            bind_ranks(spec_.ranks(), options_.binding, options_.mapping.unit, machine_);
        for (std::size_t rank = 0; options_.reports_bindings && rank < shares.size(); ++rank)
            utils::report(fmt::format("rank {} runs on CPUs {}", rank, base::describe(shares[rank])));
        if (!spec_.folder.empty() && ::chdir(spec_.folder.c_str()) != 0) {
            const std::string why = utils::errno_text();
            throw UsageError(fmt::format("cannot start the job in {}: {}", utils::quote(spec_.folder), why));
        }
        std::vector<std::string> files;
        files.reserve(spec_.programs.size());
        for (const Program& program : spec_.programs) files.push_back(file_of(program, spec_.environment));
        if (spec_.stops_in_init || options_.debugger) wait_for_debugging(spec_.environment);

        auto values = framework::prepare_job_blobs(*settings_.configuration, [](const std::string&) { return true; });
        values[base::own_launcher_key] = PACKAGE_VERSION;
        server_.register_job(spec_, values);

        for (std::size_t index = 0; index < files.size(); ++index) {
            const Program& program = spec_.programs[index];
            RankProcess::Launch launch{.program = files[index],
                                       .arguments = program.command,
                                       .environment = environment_of(program, spec_.environment),
                                       .streams = {},
                                       .cpus = {},
                                       .signal_mask = signals_.original_mask(),
                                       .open_files = ranks_open_files_,
                                       .watch_list = watchdog_.list(),
                                       .folder = program.folder};
            for (int left = program.ranks; left > 0; --left) {
                launch.cpus = shares[ranks_.size()];
                start_next_rank(launch);
            }
        }
        tool_server_.input().start();
    }

    void start_next_rank(RankProcess::Launch launch) {
        const auto rank = static_cast<int>(ranks_.size());
        const auto [output, errors] = output_->add_rank(rank);
        const utils::FileDescriptor input = spec_.input.from == Input::From::tools
                                                ? tool_server_.input().add()
                                                : utils::FileDescriptor(::open("/dev/null", O_RDONLY | O_CLOEXEC));
        const bool reads = spec_.input.from == Input::From::launcher && spec_.input.rank == rank;
        launch.streams = {reads ? STDIN_FILENO : input.get(), output.get(), errors.get()};
        if (struct stat status{}; ::fstat(output.get(), &status) == 0)
            launch.environment[base::output_pipe_variable] = std::to_string(status.st_ino);
        if (options_.debugger && options_.debugger->rank == rank) {
            launch.arguments = under_debugger(*options_.debugger, launch.program, launch.arguments, spec_.environment);
            if (!launch.folder.empty()) launch.arguments.front() = std::filesystem::absolute(launch.arguments.front());
            launch.program = launch.arguments.front();
        }
        server_.set_up_environment(rank, launch.environment);
        const pid_t process = ranks_.emplace_back(std::move(launch)).id();
        state_.change([&](JobState::Job& job) { job.ranks[static_cast<std::size_t>(rank)].process = process; });
    }

    // Flushes the output and notifies the tools, on a temporary thread. After a signal or a timeout, the launcher waits
    // for a reader that is slow, but exits if the reader has stopped reading.
    int conclude(const Outcome& outcome, const std::string& file_error) {
        const auto flush = [&] {
            const int status = output_->finish(outcome.status, outcome.message);
            tool_server_.notify_job_end(status);
            return status;
        };
        std::future<int> flushed;
        try {
            flushed = std::async(std::launch::async, flush);
        } catch (const std::system_error&) {
            return flush();  // at the limit on threads, the ranks' messages about it must still be shown
        }
        const std::chrono::seconds timeout(outcome.request_to_end ? 2 : 60);
        std::uint64_t written = output_->bytes_written();
        while ((outcome.request_to_end || outcome.has_timed_out) &&
               flushed.wait_for(timeout) != std::future_status::ready) {
            if (const std::uint64_t now = output_->bytes_written(); std::exchange(written, now) != now) continue;
            if (pollfd errors{STDERR_FILENO, POLLOUT, 0}; ::poll(&errors, 1, 0) == 1) {
                utils::report(options_.output_folder && file_error.empty()
                                  ? "nobody reads the rest of the job's output. All of it is in --output-dir."
                                  : "some of the job's output is lost, because nobody reads it.");
                if (!file_error.empty()) utils::report("cannot write " + file_error);
            }
            ::_exit(outcome.request_to_end ? 128 + outcome.request_to_end->number : out_of_time);
        }
        const int status = flushed.get();

        // A shell leaves its loop only if the command has died of the interrupt.
        const bool was_interrupted = outcome.request_to_end && outcome.request_to_end->was_typed;
        if (was_interrupted && outcome.status == 128 + SIGINT) ::raise(SIGINT);
        return status;
    }

    const RunOptions& options_;
    const JobSettings& settings_;
    JobSpec spec_;
    const rlimit ranks_open_files_ = make_room_for(spec_, options_);  // comes first, as PMIx crashes without room
    JobState state_{fmt::format("tenon.{}.{:08x}", ::getpid(), utils::random_token() >> 32)};
    const FatalLimits fatal_limits_;
    const utils::StacksThatFit stacks_;
    SignalInbox signals_;
    Watchdog watchdog_{state_.name()};
    base::Machine machine_{base::allowed_cpus()};
    ToolServer tool_server_;
    std::optional<JobOutput> output_;
    PmixServer server_;
    std::deque<RankProcess> ranks_;
};

}  // namespace

int run_here(const RunOptions& options, const JobSettings& settings) {
    // hwloc's plugins only find devices, and take longer to load than the rest of a small job. The ranks do not inherit
    // this variable, because their environment has been copied already.
    ::setenv("HWLOC_PLUGINS_PATH", "", 0);
    return LocalJob(options, settings).run();
}

}  // namespace tenon::tools
