#pragma once

#include "utils/log.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <string>

namespace tenon::tools {

/// A progress bar that is redrawn in place on standard error, if that is a terminal. The destructor erases it.
class StatusLine {
public:
    StatusLine() = default;
    StatusLine(const StatusLine&) = delete;
    StatusLine& operator=(const StatusLine&) = delete;
    ~StatusLine() { clear(); }

    void show(double fraction, const std::string& text) const {
        const auto filled = static_cast<std::size_t>(std::clamp(fraction, 0.0, 1.0) * 20);
        draw(fmt::format("[{:<20}] {:.56}", std::string(filled, '#'), text));
    }
    void clear() const { draw(""); }

    /// Erases the bar, and prints a permanent message.
    void report(const std::string& message) const {
        clear();
        utils::report(message);
    }

private:
    void draw(const std::string& line) const {
        if (is_terminal_) utils::write_all(STDERR_FILENO, '\r' + line + "\33[K");
    }

    bool is_terminal_ = ::isatty(STDERR_FILENO) != 0;
};

}  // namespace tenon::tools
