#pragma once

#include "base/progress/engine.hpp"
#include "framework/scheduler/scheduler.hpp"

#include <tenon/detail/function_ref.hpp>
#include <tenon/detail/future_state.hpp>

#include <atomic>
#include <chrono>
#include <memory>

namespace tenon::base {

/// Tasks and their futures, over the chosen scheduler.
class TaskPool final : public TaskProgress {
public:
    TaskPool(std::unique_ptr<framework::Scheduler> scheduler, int workers, Engine& engine);
    TaskPool(const TaskPool&) = delete;
    TaskPool& operator=(const TaskPool&) = delete;
    ~TaskPool();

    /// The process's, for a coroutine that has awaited nothing of Tenon's and so knows no runtime. May be null.
    static TaskPool* newest();

    [[nodiscard]] int workers() const { return workers_; }

    [[nodiscard]] Engine& engine() const { return engine_; }

    /// Makes `state` that of a collective of this runtime's.
    void adopt(detail::FutureState& state) noexcept {
        state.pool_.store(this, std::memory_order_relaxed);
        state.is_collective_ = true;
    }

    /// Takes the producer's reference, also if it throws.
    void submit(detail::FutureState& state);
    void resume(detail::Resumption& resumption) noexcept;
    void wait(detail::FutureState& state);
    void wake() const noexcept { engine_.wake(); }

    void parallel_for(std::size_t count, detail::FunctionRef<void(std::size_t, std::size_t)> run);

    /// Helps with one task.
    bool poll() override;

    /// Whether all tasks are done.
    [[nodiscard]] bool is_idle() const { return scheduler_->idle(); }

    /// Fails the futures of tasks that have not begun. Returns false if some still run after `patience`.
    bool cancel(std::chrono::nanoseconds patience);

private:
    static void run_queued(tenon_task* task) noexcept;
    bool put_back(detail::FutureState& state) noexcept;
    void run_claimed(detail::FutureState& state) noexcept;
    void join(detail::FutureState& helper) noexcept;

    Engine& engine_;
    int workers_;
    std::atomic<bool> cancelled_ = false;
    std::unique_ptr<framework::Scheduler> scheduler_;
};

}  // namespace tenon::base
