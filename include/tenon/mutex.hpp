#pragma once

#include <tenon/export.hpp>

#include <atomic>
#include <mutex>

namespace tenon {

/// A mutex that may be held across any wait. A task that finds it locked is suspended, and its thread goes on with
/// other tasks; any other thread runs handlers and tasks meanwhile. Calls of `lock` get it in the order of their
/// arrival. It works with std::scoped_lock and std::unique_lock.
///
/// The task or thread that has locked it must unlock it. So a coroutine must not hold it across a `co_await`.
class TENON_API Mutex {
public:
    constexpr Mutex() noexcept = default;
    Mutex(const Mutex&) = delete;
    Mutex& operator=(const Mutex&) = delete;
    ~Mutex() = default;

    /// Throws UsageError in a mailbox's handler, or if the holder is the caller or is waiting for it. Like any wait, it
    /// also throws if the job fails.
    void lock();

    /// Never blocks, so a handler may call it.
    [[nodiscard]] bool try_lock() noexcept;

    void unlock() noexcept;

private:
    struct Waiter;

    // The caller holds `guard_`. The last releases it.
    void take() noexcept;
    void remove(Waiter& waiter) noexcept;
    void signal_first(std::unique_lock<std::mutex>& lock) noexcept;

    std::mutex guard_;  // guards the members below, except for reads of `owner_`; no other lock is taken under it
    std::atomic<const void*> owner_ = nullptr;
    Waiter* first_ = nullptr;
    Waiter* last_ = nullptr;
};

}  // namespace tenon
