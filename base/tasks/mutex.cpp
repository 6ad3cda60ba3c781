#include <tenon/mutex.hpp>

#include "base/fibers/wait_table.hpp"
#include "base/tasks/pool_reference.hpp"
#include "base/tasks/task_pool.hpp"

#include <tenon/error.hpp>

namespace tenon {

/// A blocked call of `lock`. `unlock` hands the mutex to the first of them.
struct Mutex::Waiter {
    const void* stack = base::stack_identity();
    Waiter* next = nullptr;
    std::atomic<bool> is_granted = false;
};

bool Mutex::try_lock() noexcept {
    const std::scoped_lock lock(guard_);
    if (owner_.load(std::memory_order_relaxed) != nullptr) return false;
    owner_.store(base::stack_identity(), std::memory_order_release);
    return base::this_thread.has_locked = true;
}

void Mutex::lock() {
    if (base::this_thread.in_handler)
        throw UsageError("Mutex::lock may block, so a mailbox's handler cannot call it. Use try_lock, or spawn a task");
    base::this_thread.has_locked = true;
    Waiter self;
    std::unique_lock lock(guard_);
    const void* const owner = owner_.load(std::memory_order_relaxed);
    if (owner == nullptr) return owner_.store(self.stack, std::memory_order_release);
    if (owner == self.stack)
        throw UsageError("deadlock: Mutex::lock would never return, because the caller holds the mutex, or its holder "
                         "is waiting for the caller");
    (first_ == nullptr ? first_ : last_->next) = &self;
    last_ = &self;
    lock.unlock();
    try {
        while (!self.is_granted) {
            base::PoolReference::wait_in(nullptr, [&](base::TaskPool& pool) {
                pool.engine().wait({.activity = base::Activity::mutex, .key = &self, .owner = &owner_},
                                   [&] { return self.is_granted || base::PoolReference::must_leave(pool); });
            });
        }
    } catch (...) {
        if (!withdraw(self)) unlock();
        throw;
    }
}

// Returns false if the waiter has been given the mutex.
bool Mutex::withdraw(Waiter& waiter) noexcept {
    const std::scoped_lock lock(guard_);
    if (waiter.is_granted) return false;
    Waiter* before = nullptr;
    for (Waiter* one = first_; one != &waiter; one = one->next) before = one;
    (before == nullptr ? first_ : before->next) = waiter.next;
    if (last_ == &waiter) last_ = before;
    return true;
}

// The grant comes before the new owner, so that the search for cycles never sees a waiter that waits for itself.
void Mutex::unlock() noexcept {
    std::unique_lock lock(guard_);
    Waiter* const next = first_;
    if (next == nullptr) return owner_.store(nullptr, std::memory_order_release);
    first_ = next->next;
    const void* const stack = next->stack;
    next->is_granted = true;  // the waiter may be gone from here on
    owner_.store(stack, std::memory_order_release);
    lock.unlock();
    base::wake_waits_for(next);
}

}  // namespace tenon
