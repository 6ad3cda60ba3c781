#pragma once

#include "utils/pages.hpp"
#include "utils/spin_lock.hpp"
#include "utils/task_list.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>

namespace tenon::steal {

/// One worker's task queue. It is a linked list under a lock rather than a Chase-Lev array: the lock costs one atomic
/// instruction, as the array's fence would, and the list lets a waiter withdraw its task from the middle.
class Deque {
public:
    enum class End : std::uint8_t { oldest, newest };

    /// The `place` of a task that has left its deque.
    static constexpr std::uint32_t nowhere = UINT32_MAX;

    /// A task's `place` is set to a deque's number and back to `nowhere` only under that deque's lock. A waiter reads
    /// it without one, while another thread may be submitting the task again.
    static std::uint32_t place_of(tenon_task& task) {
        return std::atomic_ref(task.place).load(std::memory_order_relaxed);
    }

    /// `place` is this deque's number, here and in `withdraw`.
    void push(tenon_task& task, std::uint32_t place) {
        const std::scoped_lock lock(lock_);
        std::atomic_ref(task.place).store(place, std::memory_order_relaxed);
        if (tasks_.empty()) has_tasks_.store(true, std::memory_order_relaxed);
        tasks_.push(task);
        add_one(pushed_);
    }

    /// Returns null if the deque is empty.
    tenon_task* take(End end) {
        if (!has_tasks_.load(std::memory_order_relaxed)) return nullptr;
        const std::scoped_lock lock(lock_);
        tenon_task* const task = end == End::oldest ? tasks_.oldest() : tasks_.newest();
        return task != nullptr && remove(*task) ? task : nullptr;
    }

    bool withdraw(tenon_task& task, std::uint32_t place) {
        const std::scoped_lock lock(lock_);
        if (place_of(task) != place || !remove(task)) return false;
        add_one(withdrawn_);
        return true;
    }

    /// It takes the lock so that it is ordered against every push, as WorkerPool requires of `has_work`.
    [[nodiscard]] bool is_empty() {
        const std::scoped_lock lock(lock_);
        return tasks_.empty();
    }

    [[nodiscard]] std::uint64_t pushed() const { return pushed_.load(std::memory_order_acquire); }
    [[nodiscard]] std::uint64_t withdrawn() const { return withdrawn_.load(std::memory_order_acquire); }

private:
    static void add_one(std::atomic<std::uint64_t>& count) {
        count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    }

    bool remove(tenon_task& task) {
        if (!utils::TaskList::remove(task)) return false;
        std::atomic_ref(task.place).store(nowhere, std::memory_order_relaxed);
        if (tasks_.empty()) has_tasks_.store(false, std::memory_order_relaxed);
        return true;
    }

    // It is written under the lock, and read without it as a hint.
    // Thieves poll this word, so the lock's cache line stays with the owner.
    alignas(utils::false_sharing_size) std::atomic<bool> has_tasks_ = false;

    // Guards `tasks_` and the writes of the two counters. No lock is taken under it.
    alignas(utils::false_sharing_size) utils::SpinLock lock_;
    std::atomic<std::uint64_t> pushed_ = 0;
    std::atomic<std::uint64_t> withdrawn_ = 0;
    utils::TaskList tasks_;
};

}  // namespace tenon::steal
