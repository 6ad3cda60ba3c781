#pragma once

#include "tools/run/pipe.hpp"
#include "utils/log.hpp"
#include "utils/quiet_thread.hpp"

#include <array>
#include <chrono>
#include <thread>

namespace tenon::tools {

/// Only the launcher's process group may read its terminal. This returns a pipe that a thread fills from there.
inline utils::FileDescriptor relay_terminal_input() {
    Pipe pipe;
    // It may be blocked in read() when the job ends, and owns all that it touches.
    utils::quiet_thread("tenon-input", [to_rank = std::move(pipe.writer)] {
        std::array<char, 4096> buffer{};
        for (;;) {
            const ssize_t count = ::read(STDIN_FILENO, buffer.data(), buffer.size());
            if (count < 0 && (errno == EIO || errno == EAGAIN)) {
                std::this_thread::sleep_for(std::chrono::milliseconds(200));  // the job is in the background for now
            } else if (count <= 0 ||
                       !utils::write_all(to_rank.get(), {buffer.data(), static_cast<std::size_t>(count)})) {
                return;
            }
        }
    }).detach();
    return std::move(pipe.reader);
}

}  // namespace tenon::tools
