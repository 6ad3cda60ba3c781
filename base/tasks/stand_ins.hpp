#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace tenon::base {

/// Threads that help in place of one which must begin nothing on its own stack. A stand-in may get into that state
/// itself, and then has the next as its own. Each starts on first use.
class StandIns {
public:
    /// `help` runs one piece of work, if there is any.
    explicit StandIns(std::function<void()> help) : help_(std::move(help)) {}
    StandIns(const StandIns&) = delete;
    StandIns& operator=(const StandIns&) = delete;
    ~StandIns() { stop(); }

    /// The calling thread's stand-in then helps once.
    void request();

    [[nodiscard]] bool are_idle();

    /// For good. It waits for the work that they have begun.
    void stop();

private:
    struct StandIn {
        std::thread thread;
        bool is_wanted = false;
    };

    void serve(StandIn& self);

    std::function<void()> help_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<StandIn> all_;
    int working_ = 0;
    bool is_stopped_ = false;
};

}  // namespace tenon::base
