#include "base/fibers/baton.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <ctime>

namespace tenon::base {
namespace {

constexpr std::chrono::microseconds time_to_yield{30};
constexpr std::chrono::microseconds longest_lateness{500};
constexpr std::chrono::milliseconds time_without_yields{100};

}  // namespace

bool Baton::pass(State from, State to) noexcept {
    passed_at_.store(Clock::now(), std::memory_order_relaxed);
    if (!claim(from, to)) return false;
    if (sleepers_ != 0) ::syscall(SYS_futex, &state_, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
    return true;
}

bool Baton::await_change(State seen, std::chrono::nanoseconds longest) noexcept {
    const Clock::time_point start = Clock::now();
    const bool may_yield = start >= no_yields_until_.load(std::memory_order_relaxed);
    for (Clock::time_point now = start; may_yield && now < start + time_to_yield;) {
        ::sched_yield();
        const State state = state_;
        now = Clock::now();
        if (state == seen) continue;
        if (state != State::idle && state != State::reserved &&
            now - passed_at_.load(std::memory_order_relaxed) > longest_lateness)
            no_yields_until_.store(now + time_without_yields, std::memory_order_relaxed);
        return true;
    }
    const auto seconds = std::chrono::floor<std::chrono::seconds>(longest);
    const timespec timeout{.tv_sec = seconds.count(), .tv_nsec = (longest - seconds).count()};
    ++sleepers_;
    ::syscall(SYS_futex, &state_, FUTEX_WAIT, static_cast<std::uint32_t>(seen), &timeout, nullptr, 0);
    --sleepers_;
    return state_ != seen;
}

}  // namespace tenon::base
