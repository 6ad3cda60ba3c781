#pragma once

#include "base/progress/engine.hpp"
#include "base/tasks/lineage.hpp"
#include "base/tasks/spare_stacks.hpp"
#include "base/tasks/stand_ins.hpp"
#include "base/tasks/unobserved_errors.hpp"
#include "framework/scheduler/scheduler.hpp"
#include "utils/spin_lock.hpp"
#include "utils/task_list.hpp"

#include <tenon/detail/future_state.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace tenon {
struct WorkerCounters;
}

namespace tenon::base {

/// Incoming RPCs that are ready to run. They are kept out of the scheduler's queues, so that a wait can run them even
/// when it may start none of the tasks there. The scheduler gets a single proxy task, which runs the oldest call.
class CallQueue {
public:
    [[nodiscard]] bool is_empty() const { return deepest_.load(std::memory_order_relaxed) == 0; }

    /// Returns true if the caller must submit the proxy task.
    bool push(tenon_task& call) {
        const std::scoped_lock lock(lock_);
        calls_.push(call);
        deepest_.store(std::max(deepest_.load(std::memory_order_relaxed), call.depth), std::memory_order_relaxed);
        return !std::exchange(is_proxy_submitted_, true);
    }

    /// Takes the oldest call if it has at least that depth, and otherwise the newest that has. Returns null if there is
    /// none.
    tenon_task* take(std::uint32_t least_depth) {
        if (deepest_.load(std::memory_order_relaxed) < std::max(least_depth, 1U)) return nullptr;
        const std::scoped_lock lock(lock_);
        tenon_task* call = calls_.oldest();
        if (call != nullptr && call->depth < least_depth) {
            call = calls_.newest();
            while (call != nullptr && call->depth < least_depth) call = calls_.before(*call);
            if (call == nullptr) deepest_.store(least_depth - 1, std::memory_order_relaxed);
        }
        return remove(call);
    }

    struct Taken {
        tenon_task* call;  ///< may be null
        bool has_more;     ///< the proxy task must be submitted again
    };

    /// Takes the oldest call, when the proxy task runs.
    Taken take_for_proxy() {
        const std::scoped_lock lock(lock_);
        tenon_task* const call = remove(calls_.oldest());
        is_proxy_submitted_ = !calls_.empty();
        return {call, is_proxy_submitted_};
    }

private:
    tenon_task* remove(tenon_task* call) {
        if (call != nullptr) utils::TaskList::remove(*call);
        if (calls_.empty()) deepest_.store(0, std::memory_order_relaxed);
        return call;
    }

    // No queued call is deeper than this, and it is 0 exactly when the queue is empty. It is written under the lock,
    // and read without it as a hint.
    std::atomic<std::uint32_t> deepest_ = 0;
    utils::SpinLock lock_;  // guards the members below; no other lock is taken under it
    bool is_proxy_submitted_ = false;
    utils::TaskList calls_;
};

/// Runs tasks, coroutines and incoming RPCs on the selected scheduler component, and completes their futures. The
/// scheduler owns the worker threads and their queues. A thread that waits also runs tasks, through `help`.
///
/// A task runs once: the thread that writes itself into the task's `runner_` runs it. The result is published by the
/// exchange of `phase_` in `publish`, which pairs with the acquire in FutureState::ready.
class TaskPool final : public TaskProgress {
public:
    using State = detail::FutureState;

    TaskPool(std::unique_ptr<framework::Scheduler> scheduler, Engine& engine);
    TaskPool(const TaskPool&) = delete;
    TaskPool& operator=(const TaskPool&) = delete;
    ~TaskPool();

    /// Returns `pool` if it still exists, and otherwise the process's newest pool, or null if there is none. A future
    /// may outlive its Runtime, and a coroutine that has awaited nothing of Tenon's has no pool.
    static TaskPool* this_or_newest(TaskPool* pool) noexcept;

    [[nodiscard]] int workers() const { return scheduler_->workers(); }
    [[nodiscard]] Engine& engine() const { return engine_; }
    [[nodiscard]] UnobservedErrors& unobserved_errors() { return unobserved_errors_; }
    [[nodiscard]] std::vector<WorkerCounters> counters() const;

    /// Registers the calling thread as the worker with that index.
    void register_worker(int worker);

    /// Attaches a future to this pool without submitting it.
    void adopt(State& state, State::Kind kind) noexcept {
        state.pool_.store(this, std::memory_order_relaxed);
        state.kind_ = kind;
    }

    /// Records that `awaiting` depends on `awaited`, and gives it the caller's reference to `awaited`.
    static void await(State& awaiting, State& awaited) noexcept {
        awaiting.awaited_.store(&awaited, std::memory_order_release);
    }

    /// These take over the producer's reference, even if they throw. `submit_call` is for an incoming RPC.
    void submit(State& state);
    void submit_call(State& state, std::uint32_t depth) noexcept;

    /// Runs a submitted task on this thread. Returns false if another thread has begun it.
    bool try_run(State& state);

    /// As `try_run`, but it cancels the task, which needs no stack space.
    bool try_drop(State& state, const std::exception_ptr& error) noexcept;

    void wait(State& state);

    /// Makes a future ready. It returns the coroutine that awaits it, if any, for the caller to resume.
    [[nodiscard]] static detail::Resumption* publish(State& state, TaskPool* pool) noexcept;
    void schedule(detail::Resumption& resumption) noexcept;

    /// Called when the coroutine at `frame` ends. If `resume` on this thread has resumed that coroutine directly, it
    /// will resume `next` afterwards, and this returns true.
    static bool resume_next(const void* frame, detail::Resumption& next) noexcept;

    /// Runs a task's body on this thread. An exception goes to the task's `give_up`.
    static void execute(State& state) noexcept;
    static void give_up(State& state, const std::exception_ptr& error, bool is_cancelled) noexcept {
        state.give_up(error, is_cancelled);
    }

    bool help(Helping helping, bool is_starved) override;
    bool serve_calls_elsewhere() override;

    /// Whether all tasks are done.
    [[nodiscard]] bool is_idle() const { return scheduler_->idle() && taken_back_ == 0; }

    /// These implement Runtime::retire_workers and Runtime::cancel_tasks.
    void retire();
    std::size_t cancel();

    /// Lets no more tasks begin, and stops the workers. Returns false if some tasks are still running after `timeout`.
    bool shut_down(std::chrono::nanoseconds timeout);
    [[nodiscard]] bool is_shut_down() const { return is_shut_down_.load(std::memory_order_relaxed); }

private:
    /// Represents the CallQueue in the scheduler.
    struct ProxyTask : tenon_task {
        TaskPool* pool;
    };

    struct alignas(utils::false_sharing_size) RunCount {
        std::atomic<std::uint64_t> run = 0;
    };

    // What the scheduler calls:
    static void run_task(tenon_task* task) noexcept;
    static void run_resumption(tenon_task* task) noexcept;
    static void run_proxy(tenon_task* task) noexcept;

    static State& state_of(tenon_task* task) { return *static_cast<State*>(task); }
    static bool collect_if_draining(tenon_task* task) noexcept;

    bool take_back(State& state) noexcept;
    bool finish_dropped(State& state) noexcept;
    bool claim(State& state, const void* runner) noexcept;
    void perform(State& state) noexcept;
    void resume(detail::Resumption* resumption) noexcept;
    void resubmit(tenon_task& task) noexcept;
    void count_run() noexcept;
    void help_as_stand_in() noexcept;
    void serve_delegated_calls() noexcept;
    bool serve_calls(std::uint32_t least_depth);
    [[gnu::noinline]] void wait_long(State& state);
    [[gnu::noinline]] void clear_tombstones();

    Engine& engine_;
    const void* const creator_ = thread_identity();
    std::atomic<bool> is_shut_down_ = false;
    // Tasks run, by worker. The thread that created the pool counts as worker 0, and all other threads share the last
    // entry.
    std::vector<RunCount> run_counts_;

    // Counts tombstones: entries that stay in the scheduler's queue after a waiting thread has run their task. They
    // occur only with a scheduler that cannot withdraw a task.
    alignas(utils::false_sharing_size) std::atomic<std::int64_t> tombstones_ = 0;

    // Running tasks that threads outside any task have taken back from the scheduler. The scheduler counts them as
    // done.
    std::atomic<int> taken_back_ = 0;

    alignas(utils::false_sharing_size) CallQueue calls_;
    ProxyTask proxy_{};
    SpareStacks stacks_;
    UnobservedErrors unobserved_errors_;
    alignas(utils::false_sharing_size) std::unique_ptr<framework::Scheduler> scheduler_;
    StandIns stand_ins_{[this] { help_as_stand_in(); }};
    std::atomic<int> delegators_ = 0;  // the threads that are waiting for `call_servers_`
    StandIns call_servers_{[this] { serve_delegated_calls(); }};
};

}  // namespace tenon::base
