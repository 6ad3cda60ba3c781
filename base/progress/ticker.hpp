#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>

namespace tenon::base {

/// A timer thread that calls `tick` periodically. The engine uses it to flush aggregation buffers, retry queued sends
/// and advance asynchronous collectives while the program computes or blocks outside Tenon. The thread starts on the
/// first request. When no work is left, it sleeps until the next request.
class Ticker {
public:
    /// What a tick returns: when it needs to be called again.
    enum class Need : std::uint8_t {
        nothing,
        rare_looks,      ///< at intervals that double, up to a second
        frequent_looks,  ///< the same, up to eight periods
        every_tick,
    };

    Ticker(std::chrono::nanoseconds period, std::function<Need()> tick) : period_(period), tick_(std::move(tick)) {}
    Ticker(const Ticker&) = delete;
    Ticker& operator=(const Ticker&) = delete;
    ~Ticker() { stop(); }

    /// Makes sure that a tick follows within one period, and that it sees the caller's earlier writes. The caller may
    /// hold any lock.
    void request();

    /// Joins the thread. Later requests are ignored.
    void stop();

private:
    void run();
    void tick_while_needed(std::unique_lock<std::mutex>& lock);
    Need tick(std::unique_lock<std::mutex>& lock);

    std::chrono::nanoseconds period_;
    std::function<Need()> tick_;
    std::atomic<bool> requested_ = false;

    // Guards the members below. It is released during a tick, and no other lock is taken under it.
    std::mutex mutex_;
    std::condition_variable changed_;
    bool resting_ = false;
    bool stopping_ = false;
    Need need_ = Need::nothing;
    std::thread thread_;
};

}  // namespace tenon::base
