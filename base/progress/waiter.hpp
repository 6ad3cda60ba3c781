#pragma once

#include "utils/doorbell.hpp"

#include <algorithm>
#include <chrono>

namespace tenon::base {

struct WaitPolicy {
    std::chrono::nanoseconds spin{};   ///< zero when ranks outnumber CPUs
    std::chrono::nanoseconds yield{};  ///< how long to offer the CPU to others, after spinning and before sleeping
};

/// Paces one wait: spin, then yield, then sleep in growing slices. Check the condition between calls of `pause`.
class Waiter {
public:
    using Clock = std::chrono::steady_clock;

    Waiter(utils::Doorbell& doorbell, const WaitPolicy& policy) noexcept : doorbell_(doorbell), policy_(policy) {
        restart();
    }

    /// Call it after useful work, since more is then likely to follow.
    void restart() noexcept {
        phase_ = policy_.spin.count() > 0 ? Phase::spinning : Phase::yielding;
        polls_ = 0;
        phase_end_ = {};
    }

    /// Call it when there has been work that the waiter cannot see. It spins twice as long each time, until a sleep
    /// passes undisturbed.
    void linger() noexcept {
        stretch_ = std::min(2 * stretch_, longest_stretch);
        restart();
    }

    [[nodiscard]] std::chrono::nanoseconds spin_time() const noexcept { return policy_.spin * stretch_; }
    [[nodiscard]] bool spinning() const noexcept { return phase_ == Phase::spinning; }
    [[nodiscard]] bool lingering() const noexcept { return stretch_ > 1; }
    [[nodiscard]] bool sleeping() const noexcept { return phase_ > Phase::yielding; }

    /// Counts looks that were too quick to be worth a `pause` each. Only while spinning.
    void count_spins(unsigned looks) noexcept { polls_ += looks; }

    void pause(std::chrono::nanoseconds longest_sleep) noexcept {
        if (phase_ == Phase::spinning && ++polls_ < spins_per_clock) [[likely]]
            return;
        step(longest_sleep);
    }

private:
    enum class Phase : unsigned char { spinning, yielding, arming, armed };
    static constexpr unsigned spins_per_clock = 512;
    static constexpr unsigned yields_per_clock = 4;
    static constexpr int longest_stretch = 256;

    void step(std::chrono::nanoseconds longest_sleep) noexcept;
    void move_on_after(std::chrono::nanoseconds length, Phase next) noexcept;

    utils::Doorbell& doorbell_;
    const WaitPolicy& policy_;
    Phase phase_ = Phase::spinning;
    unsigned polls_ = 0;
    int stretch_ = 1;
    Clock::time_point phase_end_;  // set when the clock is first read, so a short wait never reads it
    utils::Doorbell::Ticket ticket_ = 0;
    std::chrono::nanoseconds slice_{};
};

}  // namespace tenon::base
