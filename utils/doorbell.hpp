#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace tenon::utils {

/// An event count on a futex, which lets threads sleep until another thread wakes them. It works between processes if
/// it is in shared memory, and zeroed memory is a valid Doorbell. Bit 0 says that a thread is about to sleep; the other
/// bits count the calls of `ring` that found bit 0 set.
///
/// A waiter calls `arm`, checks its condition again, and calls `sleep`. A notifier makes the condition true, and calls
/// `ring`. `ring` has no fence, to keep a send as cheap as a store. Its load can therefore be reordered before the
/// notifier's own store, and miss a waiter that arms in those nanoseconds. So a waiter must keep its first sleep after
/// `arm` short: by the end of that the store is visible, and every later `ring` sees bit 0.
class Doorbell {
public:
    using Ticket = std::uint32_t;

    Ticket arm() noexcept { return word_.fetch_or(1, std::memory_order_seq_cst) | 1; }

    /// Sleeps for at most `longest`. Returns at once if `ring` has been called since `arm` returned the ticket.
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
