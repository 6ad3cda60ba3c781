#pragma once

#include "base/progress/engine.hpp"
#include "framework/transport/transport.hpp"

#include <poll.h>

#include <atomic>
#include <thread>
#include <vector>

namespace tenon::base {

/// The asynchronous progress thread. While the program computes or sleeps, this thread serves other ranks' puts, gets
/// and atomics, advances named collectives, and wakes the waits for which a packet has arrived. It sleeps on the
/// transports' descriptors, and never runs the program's code. While the program polls, it is parked (see
/// ProgressHandoff).
class ProgressThread {
public:
    ProgressThread(std::vector<framework::Transport*> transports, Engine& engine);
    ProgressThread(const ProgressThread&) = delete;
    ProgressThread& operator=(const ProgressThread&) = delete;
    ~ProgressThread() { stop(); }

    /// Call it once all ranks are shutting down. From then on a broken connection does not fail the job.
    void expect_disconnects() noexcept { expects_disconnects_ = true; }

    void stop() noexcept;

private:
    void run() noexcept;
    void sleep(bool has_moved);

    std::vector<framework::Transport*> transports_;
    Engine& engine_;
    std::vector<pollfd> descriptors_;
    std::chrono::nanoseconds slice_{};  // the next sleep, if a transport has no descriptor
    std::atomic<bool> is_stopping_ = false;
    std::atomic<bool> expects_disconnects_ = false;
    std::thread thread_;
};

}  // namespace tenon::base
