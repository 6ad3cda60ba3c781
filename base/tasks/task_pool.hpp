#pragma once

#include "base/fibers/task_source.hpp"
#include "base/progress/engine.hpp"
#include "base/tasks/call_queue.hpp"
#include "base/tasks/unobserved_errors.hpp"
#include "framework/scheduler/scheduler.hpp"
#include "mca_params/registry.hpp"

#include <tenon/detail/future_state.hpp>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

namespace tenon {
struct WorkerCounters;
}

namespace tenon::base {

class Dispatcher;

/// The depth of a task that the running one spawns.
inline std::uint32_t next_depth() noexcept {
    const std::uint32_t depth = is_in_task() ? this_thread.task->depth : 0;
    return depth + (depth == UINT32_MAX ? 0 : 1);
}

/// Queues tasks, coroutines and incoming RPCs with the selected scheduler component, runs them, and completes their
/// futures. The scheduler owns the worker threads and their queues, and the Dispatcher the stacks.
///
/// A task runs once: the stack that writes itself into the task's `runner_` runs it. The result is published by the
/// exchange of `phase_` in `publish`, which pairs with the acquire in FutureState::ready.
class TaskPool final : TaskSource {
public:
    using State = detail::FutureState;

    /// `bind_as_first_worker` pins the calling thread as worker 0.
    TaskPool(std::unique_ptr<framework::Scheduler> scheduler, Engine& engine, const params::Registry& parameters,
             std::function<void()> bind_as_first_worker);
    TaskPool(const TaskPool&) = delete;
    TaskPool& operator=(const TaskPool&) = delete;
    ~TaskPool();

    [[nodiscard]] int workers() const { return scheduler_->workers(); }
    [[nodiscard]] Engine& engine() const { return engine_; }
    [[nodiscard]] UnobservedErrors& unobserved_errors() { return unobserved_errors_; }
    [[nodiscard]] std::vector<WorkerCounters> counters() const;

    /// Whether the caller is inside one of this pool's tasks.
    [[nodiscard]] bool runs_caller() const noexcept;

    /// Registers the calling thread as the worker with that index.
    void register_worker(int worker);

    /// Attaches a future to this pool without submitting it.
    void adopt(State& state, State::Kind kind) noexcept {
        state.pool_.store(this, std::memory_order_relaxed);
        state.kind_ = kind;
    }

    /// Records that `awaiting` depends on `awaited`, and gives it the caller's reference to `awaited`.
    static void await(State& awaiting, State& awaited) noexcept { awaiting.awaited_ = &awaited; }

    /// These take over the producer's reference, even if they throw. `submit_call` is for an incoming RPC.
    void submit(State& state);
    void submit_call(State& state, std::uint32_t depth) noexcept;

    /// Runs a submitted task on the caller's stack. Returns false if it has begun elsewhere, or that stack is too full.
    bool try_run(State& state);
    [[nodiscard]] bool has_room_for_task() const noexcept;
    [[nodiscard]] std::size_t stack_size() const noexcept { return stack_size_; }

    /// As `try_run`, but it cancels the task, which needs no stack space.
    bool try_drop(State& state, const std::exception_ptr& error) noexcept;

    /// Makes a future ready. It returns the coroutine that awaits it, if any, for the caller to resume.
    [[nodiscard]] static detail::Resumption* publish(State& state) noexcept;
    void schedule(detail::Resumption& resumption) noexcept;

    /// Resumes a coroutine on the caller's stack, for a wait that depends on it.
    void resume_here(detail::Resumption& resumption) noexcept;

    /// Called when the coroutine at `frame` ends. If `resume` on this stack has resumed that coroutine directly, it
    /// will resume `next` afterwards, and this returns true.
    static bool resume_next(const void* frame, detail::Resumption& next) noexcept;

    /// Runs a task's body on this stack. An exception goes to the task's `give_up`.
    static void execute(State& state) noexcept;
    static void give_up(State& state, const std::exception_ptr& error, bool is_cancelled) noexcept {
        state.give_up(error, is_cancelled);
    }

    /// For a caller that must outlast a task even though the job has failed. It gives that task a chance to end.
    void help_after_failure() noexcept;

    [[nodiscard]] bool is_idle() const override;

    /// These implement Runtime::retire_workers and Runtime::cancel_tasks.
    void retire();
    std::size_t cancel();

    /// Lets no more tasks begin, has the suspended ones throw, and stops the threads. Returns false if some tasks are
    /// still running after `timeout`.
    bool shut_down(std::chrono::nanoseconds timeout);
    [[nodiscard]] bool is_shut_down() const { return is_shut_down_.load(std::memory_order_relaxed); }

private:
    /// Represents the CallQueue in the scheduler.
    struct ProxyTask : tenon_task {
        TaskPool* pool;
    };

    struct alignas(utils::false_sharing_size) Counts {
        std::atomic<std::uint64_t> run = 0;

        // These count the tasks that have left the scheduler, which takes them for done. A task that `get` runs on top
        // of another is covered by that one.
        std::atomic<std::uint64_t> begun = 0;
        std::atomic<std::uint64_t> ended = 0;
    };

    // What the scheduler calls. Which of them a task has also tells its type.
    static void run_task(tenon_task* task) noexcept;
    static void run_resumption(tenon_task* task) noexcept;
    static void run_proxy(tenon_task* task) noexcept;

    static State& state_of(tenon_task* task) { return *static_cast<State*>(task); }

    tenon_task* take(Take which) override;
    tenon_task* take_deepest_call(std::uint32_t least_depth) noexcept override {
        return take_call(CallQueue::Order::deepest, least_depth);
    }
    void put_back(tenon_task& task) noexcept override;
    void run(tenon_task& task) noexcept override;
    [[nodiscard]] bool has_calls() const noexcept override { return !calls_.is_empty(); }

    void on_dequeued(tenon_task& task) noexcept;
    tenon_task* dequeue();
    tenon_task* take_call(CallQueue::Order order = CallQueue::Order::oldest, std::uint32_t least_depth = 0) noexcept;
    bool take_back(State& state) noexcept;
    bool finish_dropped(State& state) noexcept;
    bool claim(State& state, const void* runner) noexcept;
    void perform(State& state) noexcept;
    void serve_calls(tenon_task& first) noexcept;
    void resume(detail::Resumption* resumption) noexcept;
    void resubmit(tenon_task& task) noexcept;
    Counts& own_counts() noexcept;
    void count_run() noexcept;
    [[gnu::noinline]] void clear_tombstones();

    Engine& engine_;
    const void* const creator_ = thread_identity();
    const std::size_t stack_size_;
    const bool is_stack_size_set_;
    std::atomic<bool> is_shut_down_ = false;
    // By worker. The thread that created the pool counts as worker 0, and all other threads share the last entry.
    std::vector<Counts> counts_;

    // Counts tombstones: entries that stay in the scheduler's queue after a waiting thread has run their task. They
    // occur only with a scheduler that cannot withdraw a task.
    alignas(utils::false_sharing_size) std::atomic<std::int64_t> tombstones_ = 0;

    alignas(utils::false_sharing_size) CallQueue calls_;
    ProxyTask proxy_{};
    UnobservedErrors unobserved_errors_;
    alignas(utils::false_sharing_size) std::unique_ptr<Dispatcher> dispatcher_;
    std::unique_ptr<framework::Scheduler> scheduler_;
};

}  // namespace tenon::base
