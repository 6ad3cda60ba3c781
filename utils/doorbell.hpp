#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace tenon::utils {

/// An event count on a futex, which works between processes when it lies in shared memory. Zeroed memory is a valid
/// one. Bit 0 says that somebody is about to sleep; the other bits count the rings that found it set.
///
/// A sleeper arms, checks its condition again, and sleeps. A ringer makes the condition true, and rings. `ring` has no
/// fence, to keep a send as cheap as a store. So a ring can overtake the ringer's own store, and miss a sleeper that
/// arms in those nanoseconds. Sleepers therefore make the first sleep after arming a short one: by its end the store
/// has arrived, and every later ring sees the bit.
class Doorbell {
public:
    using Ticket = std::uint32_t;

    Ticket arm() noexcept { return word_.fetch_or(1, std::memory_order_seq_cst) | 1; }

    /// Returns at once if the bell has rung since `arm` gave the ticket.
    void sleep(Ticket ticket, std::chrono::nanoseconds longest) noexcept;

    void ring() noexcept {
        std::atomic_signal_fence(std::memory_order_seq_cst);
        const Ticket seen = word_.load(std::memory_order_relaxed);
        if ((seen & 1) != 0) [[unlikely]]
            wake(seen);
    }

private:
    void wake(Ticket seen) noexcept;

    std::atomic<Ticket> word_ = 0;
};

}  // namespace tenon::utils
