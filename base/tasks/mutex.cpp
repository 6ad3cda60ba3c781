#include <tenon/mutex.hpp>

#include "base/fibers/wait_table.hpp"
#include "base/tasks/pool_reference.hpp"
#include "base/tasks/task_pool.hpp"

#include <tenon/error.hpp>

namespace tenon {

/// A blocked call of `lock`. `unlock` signals the first of them, and later calls of `lock` queue behind it, so none
/// starves. But `try_lock` may take the mutex first. Otherwise std::lock, which takes several by trying, could go round
/// for ever.
struct Mutex::Waiter {
    Waiter* next = nullptr;
    std::atomic<bool> is_signalled = false;
};

bool Mutex::try_lock() noexcept {
    const std::scoped_lock lock(guard_);
    if (owner_.load(std::memory_order_relaxed) != nullptr) return false;
    take();
    return true;
}

void Mutex::lock() {
    if (base::this_thread.in_handler)
        throw UsageError("Mutex::lock may block, so a mailbox's handler cannot call it. Use try_lock, or spawn a task");
    Waiter self;
    std::unique_lock lock(guard_);
    const void* const owner = owner_.load(std::memory_order_relaxed);
    if (owner == nullptr && first_ == nullptr) return take();
    if (owner == base::stack_identity())
        throw UsageError(
            "deadlock: Mutex::lock would never return, because the caller holds the mutex, or its holder "
            "is waiting for the caller");
    (first_ == nullptr ? first_ : last_->next) = &self;
    last_ = &self;
    while (!self.is_signalled.exchange(false) || owner_.load(std::memory_order_relaxed) != nullptr) {
        lock.unlock();
        try {
            base::PoolReference::wait_in(nullptr, [&](base::TaskPool& pool) {
                pool.engine().wait({.activity = base::Activity::mutex, .key = &self, .owner = &owner_},
                                   [&] { return self.is_signalled || base::PoolReference::must_leave(pool); });
            });
        } catch (...) {
            lock.lock();
            remove(self);
            signal_first(lock);
            throw;
        }
        lock.lock();
    }
    remove(self);
    take();
}

void Mutex::unlock() noexcept {
    std::unique_lock lock(guard_);
    if (owner_.load(std::memory_order_relaxed) == base::stack_identity()) --base::this_thread.mutexes;
    owner_.store(nullptr, std::memory_order_release);
    signal_first(lock);
}

void Mutex::take() noexcept {
    owner_.store(base::stack_identity(), std::memory_order_release);
    ++base::this_thread.mutexes;
}

void Mutex::remove(Waiter& waiter) noexcept {
    Waiter* before = nullptr;
    for (Waiter* one = first_; one != &waiter; one = one->next) before = one;
    (before == nullptr ? first_ : before->next) = waiter.next;
    if (last_ == &waiter) last_ = before;
}

void Mutex::signal_first(std::unique_lock<std::mutex>& lock) noexcept {
    Waiter* const first = first_;
    if (first == nullptr) return;
    first->is_signalled = true;
    lock.unlock();  // the waiter, and the mutex, may be gone from here on
    base::wake_waits_for(first);
}

}  // namespace tenon
