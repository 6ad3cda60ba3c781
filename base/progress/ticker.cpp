#include "base/progress/ticker.hpp"

#include "base/progress/thread_state.hpp"
#include "utils/quiet_thread.hpp"

#include <algorithm>

namespace tenon::base {
namespace {

// The thread goes on ticking for a while, so that a program that sends in bursts does not pay for a wake-up in each
// burst.
constexpr int idle_ticks_before_rest = 8;

}  // namespace

void Ticker::request() {
    if (requested_.exchange(true)) return;
    const std::scoped_lock lock(mutex_);
    if (stopping_) return;
    if (!thread_.joinable()) thread_ = utils::quiet_thread("tenon-ticker", [this] { run(); });
    if (resting_) changed_.notify_one();
}

void Ticker::stop() {
    {
        const std::scoped_lock lock(mutex_);
        stopping_ = true;
    }
    changed_.notify_one();
    if (thread_.joinable()) thread_.join();
}

void Ticker::run() {
    this_thread.is_background = true;
    std::unique_lock lock(mutex_);
    while (!stopping_) {
        tick_while_needed(lock);
        resting_ = true;
        const auto is_wanted = [this] { return stopping_ || requested_ || need_ == Need::every_tick; };
        std::chrono::nanoseconds interval = period_;
        while (need_ != Need::nothing && !changed_.wait_for(lock, interval, is_wanted)) {
            need_ = tick(lock);
            interval = std::min<std::chrono::nanoseconds>(
                2 * interval, need_ == Need::frequent_looks ? 8 * period_ : std::chrono::seconds(1));
        }
        changed_.wait(lock, is_wanted);
        resting_ = false;
    }
}

void Ticker::tick_while_needed(std::unique_lock<std::mutex>& lock) {
    for (int idle = 0; idle < idle_ticks_before_rest; ++idle) {
        if (changed_.wait_for(lock, period_, [this] { return stopping_; })) return;
        const bool was_requested = requested_.exchange(false);
        need_ = tick(lock);
        if (was_requested || need_ == Need::every_tick) idle = 0;
    }
}

Ticker::Need Ticker::tick(std::unique_lock<std::mutex>& lock) {
    lock.unlock();
    const Need need = tick_();
    lock.lock();
    return need;
}

}  // namespace tenon::base
