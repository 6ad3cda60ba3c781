#pragma once

#include "base/progress/engine.hpp"
#include "framework/transport/transport.hpp"

#include <poll.h>

#include <atomic>
#include <thread>
#include <vector>

namespace tenon::base {

/// The progress thread. While the program computes or sleeps, it serves other ranks' puts, gets and atomics, advances
/// named collectives, and wakes the waits that a packet has come for. It sleeps on the transports' descriptors, and
/// runs no code of the program's. While the program polls, it stands aside.
class ProgressThread {
public:
    ProgressThread(std::vector<framework::Transport*> transports, Engine& engine);
    ProgressThread(const ProgressThread&) = delete;
    ProgressThread& operator=(const ProgressThread&) = delete;
    ~ProgressThread() { stop(); }

    /// All ranks are leaving, so a connection that breaks is no failure.
    void expect_disconnects() noexcept { expects_partings_ = true; }

    void stop() noexcept;

private:
    void run() noexcept;
    void sleep(bool has_moved);

    std::vector<framework::Transport*> transports_;
    Engine& engine_;
    std::vector<pollfd> descriptors_;
    std::chrono::nanoseconds slice_{};
    std::atomic<bool> is_stopping_ = false;
    std::atomic<bool> expects_partings_ = false;
    std::thread thread_;
};

}  // namespace tenon::base
