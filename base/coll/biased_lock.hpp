#pragma once

#include "utils/spin_lock.hpp"

#include <atomic>

namespace tenon::base {

/// A spin lock that is biased towards its owner, the thread that constructed it. The owner locks and unlocks it without
/// any atomic read-modify-write or fence. Once another thread takes it, the bias ends for good, and all threads use the
/// SpinLock `shared_`.
///
/// This is Dekker's protocol with the owner's fence moved to the other thread (Dice, Huang and Yang, "Asymmetric Dekker
/// synchronization", 2001):
///
///     the owner        sets `is_inside_`, then reads `owner_`, and has the lock if that still names it
///     another thread   takes `shared_`, clears `owner_`, has the kernel run a fence on every thread of the
///                      process, and then waits until `is_inside_` is false
///
/// Only the owner writes `is_inside_`, and only a holder of `shared_` writes `owner_`. The fence ensures that one of
/// the two threads sees the other's write. The release store that clears `is_inside_` publishes the owner's critical
/// section to the acquire load in `end_bias`.
class BiasedLock {
public:
    void lock() noexcept {
        if (try_as_owner()) [[likely]]
            return;
        shared_.lock();
        while (!end_bias()) ::sched_yield();
    }

    bool try_lock() noexcept {
        if (try_as_owner()) return true;
        if (!shared_.try_lock()) return false;
        if (end_bias()) return true;
        shared_.unlock();
        return false;
    }

    void unlock() noexcept {
        if (is_held_by_owner_) [[likely]] {
            is_held_by_owner_ = false;
            is_inside_.store(false, std::memory_order_release);
        } else {
            shared_.unlock();
        }
    }

private:
    static void fence_all_threads() noexcept;

    bool try_as_owner() noexcept {
        const void* const self = __builtin_thread_pointer();
        if (owner_.load(std::memory_order_relaxed) != self || is_inside_.load(std::memory_order_relaxed)) return false;
        is_inside_.store(true, std::memory_order_relaxed);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        if (owner_.load(std::memory_order_acquire) == self) [[likely]]
            return is_held_by_owner_ = true;
        is_inside_.store(false, std::memory_order_release);
        return false;
    }

    /// The caller holds `shared_`. Returns false while the owner is still in its critical section.
    bool end_bias() noexcept {
        if (owner_.load(std::memory_order_relaxed) != nullptr) [[unlikely]] {
            owner_.store(nullptr, std::memory_order_relaxed);
            fence_all_threads();
        }
        return !is_inside_.load(std::memory_order_acquire);
    }

    std::atomic<const void*> owner_ = __builtin_thread_pointer();
    std::atomic<bool> is_inside_ = false;
    bool is_held_by_owner_ = false;  // only the holder of the lock touches it
    utils::SpinLock shared_;
};

}  // namespace tenon::base
