#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace tenon::base {

/// The state that a lender and its deputy pass back and forth (see deputy.hpp), and the wait for it to change. A change
/// publishes all that its maker has written before.
///
/// The two share a CPU, so neither spins. A yield hands the CPU over in half the time that a wake-up takes, and keeps
/// the kernel from moving the woken thread to an idle CPU. But if a third thread computes on that CPU, each yield gives
/// it a whole time slice. So once a yield has made a waiter late, both sides sleep at once for a while.
class Baton {
public:
    enum class State : std::uint32_t { idle, reserved, lent, calling_back, finished, abandoned, stopping };

    [[nodiscard]] State state() const noexcept { return state_; }

    /// Returns false if the state is not `from`. It wakes no thread.
    bool claim(State from, State to) noexcept { return state_.compare_exchange_strong(from, to); }
    void reset() noexcept { state_ = State::idle; }

    /// As `claim`, and it wakes the other side.
    bool pass(State from, State to) noexcept;

    /// Returns true once a `pass` has changed the state from `seen`, and false after about `longest`. It may return
    /// early.
    bool await_change(State seen, std::chrono::nanoseconds longest) noexcept;

private:
    using Clock = std::chrono::steady_clock;

    // A waiter raises `sleepers_` before the kernel reads `state_`, and `pass` writes `state_` before it reads
    // `sleepers_`. All of these are sequentially consistent, so no wake-up is lost.
    std::atomic<State> state_ = State::idle;
    std::atomic<int> sleepers_ = 0;
    std::atomic<Clock::time_point> passed_at_{};
    std::atomic<Clock::time_point> no_yields_until_{};
};

}  // namespace tenon::base
