#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace tenon::base {

/// Compensation threads. A thread that waits inside a serial procedure must not start other work on its own stack (see
/// TaskPool::help), so it asks a stand-in thread to run that work. A stand-in may get into the same position, and then
/// asks the next stand-in. Each thread starts on first use.
class StandIns {
public:
    /// `help` runs one piece of work, if there is any.
    explicit StandIns(std::function<void()> help) : help_(std::move(help)) {}
    StandIns(const StandIns&) = delete;
    StandIns& operator=(const StandIns&) = delete;
    ~StandIns() { stop(); }

    /// Makes the calling thread's stand-in call `help` once.
    void request();

    /// Whether no request is waiting or being served.
    [[nodiscard]] bool are_idle();

    /// Waits until the calling thread's stand-in has served its request. Returns false if it seems to be waiting for
    /// another thread instead: it has slept on a lock for 10 ms, or has run for ten seconds.
    bool wait_unless_blocked();

    /// Waits for the work that has begun, and joins the threads. Later requests are ignored.
    void stop();

private:
    struct StandIn {
        std::thread thread;
        pid_t id = 0;
        bool is_wanted = false;
        bool is_working = false;
    };

    void serve(StandIn& self);

    std::function<void()> help_;
    std::mutex mutex_;  // guards the members below; it is released during `help_`, and no lock is taken under it
    std::condition_variable changed_;
    std::deque<StandIn> all_;
    bool is_stopped_ = false;
};

}  // namespace tenon::base
