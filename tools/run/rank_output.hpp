// The pipe or pseudo-terminal that a rank writes its output to.
#pragma once

#include "tools/run/pipe.hpp"

#include <sys/ioctl.h>
#include <termios.h>

#include <cstdlib>
#include <optional>

namespace tenon::tools {

/// No pipe or pseudo-terminal holds more than this, unless root has enlarged it.
inline constexpr std::size_t most_unread_output = std::size_t{1} << 20;

struct RankOutput {
    utils::FileDescriptor reader;  ///< non-blocking
    utils::FileDescriptor writer;

    static RankOutput pipe() {
        Pipe pipe;
        ::fcntl(pipe.reader.get(), F_SETFL, O_NONBLOCK);
        return {std::move(pipe.reader), std::move(pipe.writer)};
    }

    /// Opens a pseudo-terminal in raw mode, with the window size of the terminal `model`. Returns nullopt if the system
    /// has none left.
    static std::optional<RankOutput> terminal_like(int model) {
        constexpr int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
        utils::FileDescriptor reader(::posix_openpt(flags | O_NONBLOCK));
        if (!reader || ::unlockpt(reader.get()) != 0) return std::nullopt;
        utils::FileDescriptor writer(::ioctl(reader.get(), TIOCGPTPEER, flags));
        termios modes{};
        if (!writer || ::tcgetattr(writer.get(), &modes) != 0) return std::nullopt;
        ::cfmakeraw(&modes);
        if (::tcsetattr(writer.get(), TCSANOW, &modes) != 0) return std::nullopt;
        if (winsize size{}; ::ioctl(model, TIOCGWINSZ, &size) == 0) ::ioctl(writer.get(), TIOCSWINSZ, &size);
        return RankOutput{std::move(reader), std::move(writer)};
    }
};

}  // namespace tenon::tools
