#pragma once

#include <sched.h>

#include <atomic>
#include <ctime>
#include <mutex>

namespace tenon::utils {

/// Tells the CPU that this is a spin loop.
inline void relax() noexcept {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

/// A lock for short critical sections with little contention. Unlike std::mutex it unlocks with a plain store, which
/// does not wait for the section's own stores to reach other CPUs. A waiter soon yields, in case the holder has been
/// preempted, and after a millisecond or so it sleeps between attempts.
class SpinLock {
public:
    bool try_lock() noexcept {
        return !held_.load(std::memory_order_relaxed) && !held_.exchange(true, std::memory_order_acquire);
    }

    void lock() noexcept {
        if (!try_lock()) [[unlikely]]
            contend();
    }

    void unlock() noexcept { held_.store(false, std::memory_order_release); }

private:
    [[gnu::cold, gnu::noinline]] void contend() noexcept {
        for (unsigned attempt = 0; !try_lock(); ++attempt) {
            if (attempt < 64) {
                relax();
            } else if (attempt < 4096) {
                ::sched_yield();
            } else {
                const timespec nap{.tv_sec = 0, .tv_nsec = 50'000};
                ::nanosleep(&nap, nullptr);
            }
        }
    }

    std::atomic<bool> held_ = false;
};

/// Tries for a short time to take the lock. It is for diagnostics, which must not hang if the holder is stuck. The
/// caller must check whether the result owns the lock.
template <class Lock>
std::unique_lock<Lock> lock_unless_stuck(Lock& lock) {
    std::unique_lock owner(lock, std::defer_lock);
    for (int attempt = 0; attempt < 100 && !owner.try_lock(); ++attempt) ::sched_yield();
    return owner;
}

}  // namespace tenon::utils
