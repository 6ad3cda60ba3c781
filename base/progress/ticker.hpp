#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>

namespace tenon::base {

/// A thread that finishes what the program has left behind while it computes or blocks elsewhere. It starts on the
/// first request, and sleeps for good whenever nothing is left.
class Ticker {
public:
    enum class Need : std::uint8_t {
        nothing,
        rare_looks,  ///< at intervals that double, up to a second
        every_tick,
    };

    Ticker(std::chrono::nanoseconds period, std::function<Need()> tick) : period_(period), tick_(std::move(tick)) {}
    Ticker(const Ticker&) = delete;
    Ticker& operator=(const Ticker&) = delete;
    ~Ticker() { stop(); }

    /// A tick that sees the caller's earlier writes follows within a period. The caller may hold any lock.
    void request();

    /// For good.
    void stop();

private:
    void run();
    void tick_while_needed(std::unique_lock<std::mutex>& lock);
    Need tick(std::unique_lock<std::mutex>& lock);

    std::chrono::nanoseconds period_;
    std::function<Need()> tick_;
    std::atomic<bool> requested_ = false;
    std::mutex mutex_;
    std::condition_variable changed_;
    bool resting_ = false;
    bool stopping_ = false;
    Need need_ = Need::nothing;
    std::thread thread_;
};

}  // namespace tenon::base
