#pragma once

#include "utils/doorbell.hpp"

#include <algorithm>
#include <chrono>

namespace tenon::base {

/// How long a wait stays in each phase before it sleeps.
struct WaitPolicy {
    std::chrono::nanoseconds spin{};   ///< zero when ranks outnumber CPUs
    std::chrono::nanoseconds yield{};  ///< how long to offer the CPU to others, after spinning and before sleeping
};

/// The back-off of one wait: it spins, then yields, then sleeps on the doorbell for growing intervals. The caller must
/// test its condition between calls of `pause`.
class Waiter {
public:
    using Clock = std::chrono::steady_clock;

    Waiter(utils::Doorbell& doorbell, const WaitPolicy& policy) noexcept : doorbell_(doorbell), policy_(policy) {
        restart();
    }

    /// Goes back to the first phase. Call it after useful work, since more is then likely to follow.
    void restart() noexcept {
        phase_ = policy_.spin.count() > 0 ? Phase::spinning : Phase::yielding;
        polls_ = 0;
        phase_end_ = {};
    }

    /// Restarts, and doubles the spin time. Call it after work that does not show in the wait's own polls, such as a
    /// transport serving another rank. The spin time is reset when a sleep passes without a ring of the doorbell.
    void extend_spin() noexcept {
        spin_factor_ = std::min(2 * spin_factor_, largest_spin_factor);
        restart();
    }

    [[nodiscard]] std::chrono::nanoseconds spin_time() const noexcept { return policy_.spin * spin_factor_; }
    [[nodiscard]] bool spinning() const noexcept { return phase_ == Phase::spinning; }
    [[nodiscard]] bool sleeping() const noexcept { return phase_ > Phase::yielding; }

    /// Counts polls that were too quick to be worth a `pause` each. Call it only while spinning.
    void count_spins(unsigned attempts) noexcept { polls_ += attempts; }

    void pause(std::chrono::nanoseconds longest_sleep) noexcept {
        if (phase_ == Phase::spinning && ++polls_ < spins_per_clock) [[likely]]
            return;
        step(longest_sleep);
    }

private:
    enum class Phase : unsigned char { spinning, yielding, arming, armed };
    static constexpr unsigned spins_per_clock = 512;
    static constexpr unsigned yields_per_clock = 4;
    static constexpr int largest_spin_factor = 256;

    void step(std::chrono::nanoseconds longest_sleep) noexcept;
    void move_on_after(std::chrono::nanoseconds length, Phase next) noexcept;

    utils::Doorbell& doorbell_;
    const WaitPolicy& policy_;
    Phase phase_ = Phase::spinning;
    unsigned polls_ = 0;
    int spin_factor_ = 1;
    Clock::time_point phase_end_;  // set when the clock is first read, so a short wait never reads it
    utils::Doorbell::Ticket ticket_ = 0;
    std::chrono::nanoseconds slice_{};
};

}  // namespace tenon::base
