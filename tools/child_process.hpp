#pragma once

#include "tools/run/pipe.hpp"
#include "tools/run/rank_process.hpp"

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace tenon::tools {

/// Runs a command with no standard input, and reads its output line by line. The command is killed if this process
/// dies.
class ChildProcess {
public:
    using Clock = std::chrono::steady_clock;

    struct Line {
        bool is_error;
        std::string text;  ///< a line longer than 64 KiB may come in pieces
    };

    /// Throws UsageError if the command cannot be executed. `alarm` is a descriptor that interrupts waits: while it is
    /// readable, `next_line` does not block.
    ChildProcess(const std::vector<std::string>& command, const utils::Environment& environment, int alarm = -1);
    ChildProcess(const ChildProcess&) = delete;
    ChildProcess& operator=(const ChildProcess&) = delete;

    /// If the command still runs, its process group gets SIGTERM, and SIGKILL at most five seconds later. If the
    /// command has failed, the rest of its group is killed.
    ~ChildProcess();

    /// Returns nullopt once the command has ended and all its output is read, at the deadline, or on the alarm.
    std::optional<Line> next_line(Clock::time_point deadline);

    /// Returns nullopt while the command runs.
    std::optional<RankProcess::Ending> ending() { return process_->ending(); }

    /// The last lines of its standard error that have been read.
    [[nodiscard]] const std::vector<std::string>& last_errors() const { return last_errors_; }

private:
    struct Stream {
        Pipe pipe;
        std::string text;
        std::size_t taken = 0;
    };

    std::optional<Line> take_line();
    bool read_more(std::chrono::milliseconds timeout, int alarm);

    std::array<Stream, 2> streams_;
    std::optional<RankProcess> process_;
    utils::FileDescriptor exit_;  // a pidfd, readable after the exit; empty on an old kernel
    int alarm_;
    int reads_after_the_end_ = 0;
    std::vector<std::string> last_errors_;
};

/// "it was killed by signal 11 (Segmentation fault)", "it exited with status 3"
std::string describe(const RankProcess::Ending& ending);

}  // namespace tenon::tools
