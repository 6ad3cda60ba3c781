#pragma once

#include "tools/run/pipe.hpp"
#include "tools/run/rank_process.hpp"

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace tenon::tools {

/// A command that has no input, and whose output is read line by line. It dies with this process.
class ChildProcess {
public:
    using Clock = std::chrono::steady_clock;

    struct Line {
        bool is_error;
        std::string text;  ///< a longer one than 64 KiB comes in pieces
    };

    /// Throws UsageError if it cannot be executed. While `alarm`, a descriptor, is readable, nothing is waited for.
    ChildProcess(const std::vector<std::string>& command, const utils::Environment& environment, int alarm = -1);
    ChildProcess(const ChildProcess&) = delete;
    ChildProcess& operator=(const ChildProcess&) = delete;

    /// If it still runs, it and its process group are asked to end, and then killed. If it has failed, the group is
    /// killed.
    ~ChildProcess();

    /// Nothing once it has ended and all is read, or at the deadline.
    std::optional<Line> next_line(Clock::time_point deadline);

    /// Nothing while it runs.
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
    bool read_more(std::chrono::milliseconds patience, int alarm);

    std::array<Stream, 2> streams_;
    std::optional<RankProcess> process_;
    utils::FileDescriptor exit_;  // turns readable; empty on an old kernel
    int alarm_;
    int reads_after_the_end_ = 0;
    std::vector<std::string> last_errors_;
};

/// "it was killed by signal 11 (Segmentation fault)", "it exited with status 3"
std::string describe(const RankProcess::Ending& ending);

}  // namespace tenon::tools
