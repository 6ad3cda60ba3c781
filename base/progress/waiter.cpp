#include "base/progress/waiter.hpp"

#include <sched.h>

#include <algorithm>

namespace tenon::base {
namespace {

// The first sleep is short, because a ring can be missed while the doorbell is being armed; see Doorbell.
constexpr std::chrono::microseconds first_slice{100};

}  // namespace

void Waiter::step(std::chrono::nanoseconds longest_sleep) noexcept {
    switch (phase_) {
        case Phase::spinning:
            polls_ = 0;
            move_on_after(spin_time(), Phase::yielding);
            break;
        case Phase::yielding:
            ::sched_yield();
            if (++polls_ % yields_per_clock == 0) move_on_after(policy_.yield, Phase::arming);
            break;
        case Phase::arming: {
            const utils::Doorbell::Ticket ticket = doorbell_.arm();
            if (ticket == ticket_) spin_factor_ = 1;
            slice_ = ticket == ticket_ ? slice_ * 4 : first_slice;
            ticket_ = ticket;
            phase_ = Phase::armed;
            break;
        }
        case Phase::armed:
            slice_ = std::min(slice_, longest_sleep);
            doorbell_.sleep(ticket_, slice_);
            phase_ = Phase::arming;
            break;
    }
}

void Waiter::move_on_after(std::chrono::nanoseconds length, Phase next) noexcept {
    const Clock::time_point now = Clock::now();
    if (phase_end_ == Clock::time_point{}) phase_end_ = now + length;
    if (now < phase_end_) return;
    phase_ = next;
    phase_end_ = {};
}

}  // namespace tenon::base
