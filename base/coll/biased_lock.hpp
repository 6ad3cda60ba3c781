#pragma once

#include "utils/spin_lock.hpp"

#include <atomic>

namespace tenon::base {

/// A SpinLock that costs the thread which made it no atomic instruction, until another thread first takes it.
///
/// It is Dekker's protocol with one side's fence moved to the other (Dice, Huang and Yang, "Asymmetric Dekker
/// synchronization", 2001). The favourite writes `is_inside_` and then reads `favourite_`. Another thread clears
/// `favourite_`, has the kernel run a fence on every thread of the process, and then waits until `is_inside_` is false.
class BiasedLock {
public:
    void lock() noexcept {
        if (try_as_favourite()) [[likely]]
            return;
        shared_.lock();
        while (!end_bias()) ::sched_yield();
    }

    bool try_lock() noexcept {
        if (try_as_favourite()) return true;
        if (!shared_.try_lock()) return false;
        if (end_bias()) return true;
        shared_.unlock();
        return false;
    }

    void unlock() noexcept {
        if (is_held_as_favourite_) [[likely]] {
            is_held_as_favourite_ = false;
            is_inside_.store(false, std::memory_order_release);
        } else {
            shared_.unlock();
        }
    }

private:
    static void fence_all_threads() noexcept;

    bool try_as_favourite() noexcept {
        const void* const self = __builtin_thread_pointer();
        if (owner_.load(std::memory_order_relaxed) != self || is_inside_.load(std::memory_order_relaxed)) return false;
        is_inside_.store(true, std::memory_order_relaxed);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        if (owner_.load(std::memory_order_acquire) == self) [[likely]]
            return is_held_as_favourite_ = true;
        is_inside_.store(false, std::memory_order_release);
        return false;
    }

    /// With `shared_`. Returns false while the favourite is inside.
    bool end_bias() noexcept {
        if (owner_.load(std::memory_order_relaxed) != nullptr) [[unlikely]] {
            owner_.store(nullptr, std::memory_order_relaxed);
            fence_all_threads();
        }
        return !is_inside_.load(std::memory_order_acquire);
    }

    std::atomic<const void*> owner_ = __builtin_thread_pointer();
    std::atomic<bool> is_inside_ = false;
    bool is_held_as_favourite_ = false;  // the holder's
    utils::SpinLock shared_;
};

}  // namespace tenon::base
