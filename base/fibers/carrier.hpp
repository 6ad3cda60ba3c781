#pragma once

#include "base/fibers/fiber.hpp"
#include "base/fibers/fiber_pool.hpp"
#include "base/fibers/task_source.hpp"
#include "base/progress/hooks.hpp"
#include "utils/spin_lock.hpp"

#include <boost/intrusive/slist.hpp>

#include <atomic>
#include <cstdint>

namespace tenon::base {

/// The tasks that one thread has begun on fibers, and has not ended. It begins and resumes them on that thread alone.
/// A task that is not running is in one of three states:
///
///     parked   in no list, until some thread calls `make_ready`
///     ready    resumed by one of the next steps
///     polled   resumed again and again, to test a condition that no event announces
class Carrier {
public:
    Carrier(TaskSource& source, FiberPool& fibers) : source_(source), fibers_(fibers) {}
    Carrier(const Carrier&) = delete;
    Carrier& operator=(const Carrier&) = delete;
    ~Carrier() = default;

    // For its thread, outside its tasks:

    /// Begins a task, or holds it until there is a stack. It must not hold one already.
    TaskWork start(tenon_task& task) noexcept;

    /// Lets some task go on, or begins at most one. If it finds no work, it has tested all polled tasks.
    TaskWork step(Take which);

    // For its running task:

    void park() noexcept { this_thread.fiber->suspend(); }

    /// Suspends the task as a polled one. It calls `note_progress` once its condition holds.
    void defer() noexcept;
    void note_progress() noexcept { ++progress_; }

    /// Suspends a task that has no condition. Returns whether another task has made progress meanwhile.
    bool yield() noexcept;

    // For any thread:

    [[nodiscard]] bool runs_tasks_of(const TaskSource& source) const noexcept { return &source == &source_; }

    /// Call it once for each `park`. The task need not have suspended yet.
    void make_ready(Fiber& fiber) noexcept;

    [[nodiscard]] bool is_empty() const noexcept { return tasks_.load(std::memory_order_relaxed) == 0; }
    [[nodiscard]] bool holds_task() const noexcept { return held_.load(std::memory_order_relaxed) != nullptr; }

    /// Whether a step would resume a task, or try to begin the one that it holds.
    [[nodiscard]] bool needs_step() const noexcept {
        return has_ready_.load(std::memory_order_relaxed) || has_polled_.load(std::memory_order_relaxed) ||
               holds_task();
    }

private:
    using Fibers = boost::intrusive::slist<Fiber, boost::intrusive::cache_last<true>>;

    void count_tasks(int change) noexcept {
        tasks_.store(tasks_.load(std::memory_order_relaxed) + change, std::memory_order_relaxed);
    }
    void begin(tenon_task& task, Fiber& fiber) noexcept;
    bool begin_next(Take which);
    bool begin_held() noexcept;
    bool begin_in_reserve() noexcept;
    void resume(Fiber& fiber) noexcept;
    bool resume_ready() noexcept;
    bool test_polled(std::size_t count) noexcept;

    TaskSource& source_;
    FiberPool& fibers_;

    // Only its thread writes these. Other threads read the atomic ones as hints.
    std::atomic<int> tasks_ = 0;
    std::atomic<tenon_task*> held_ = nullptr;
    std::atomic<bool> has_polled_ = false;
    Fibers polled_;
    int yielded_ = 0;             // those of `polled_` that have no condition
    std::uint64_t progress_ = 0;  // rises when a task begins, or goes on after a wait

    utils::SpinLock lock_;  // guards `ready_` and the writes of `has_ready_`; no other lock is taken under it
    std::atomic<bool> has_ready_ = false;
    Fibers ready_;
};

}  // namespace tenon::base
