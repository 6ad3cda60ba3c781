#pragma once

#include "utils/log.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>

namespace tenon::tools {

/// On standard error. A terminal has one line redrawn. Anything else, such as a launcher, gets a line each second, and
/// nothing for less.
class ProgressBar {
public:
    void show(std::uint64_t done, std::uint64_t total) {
        using namespace std::chrono_literals;
        const Clock::time_point now = Clock::now();
        const bool is_last = done == total && last_shown_ != start_;
        if (!is_last && now - last_shown_ < (is_terminal_ ? 100ms : 1000ms)) return;
        last_shown_ = now;
        const double rate = static_cast<double>(done) / std::chrono::duration<double>(now - start_).count();
        const std::string line =
            fmt::format("[{:<30}] {:3}% of {}, {}/s", std::string(done * 30 / total, '#'), done * 100 / total,
                        utils::describe_size(total), utils::describe_size(static_cast<std::uint64_t>(rate)));
        utils::write_all(STDERR_FILENO,
                         is_terminal_ ? '\r' + line + (done == total ? "\33[K\n" : "\33[K") : line + '\n');
    }

private:
    using Clock = std::chrono::steady_clock;

    bool is_terminal_ = ::isatty(STDERR_FILENO) != 0;
    Clock::time_point start_ = Clock::now();
    Clock::time_point last_shown_ = start_;
};

}  // namespace tenon::tools
