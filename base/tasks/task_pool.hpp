#pragma once

#include "base/progress/engine.hpp"
#include "base/tasks/call_queue.hpp"
#include "base/tasks/lineage.hpp"
#include "base/tasks/spare_stacks.hpp"
#include "base/tasks/stand_ins.hpp"
#include "base/tasks/unobserved_errors.hpp"
#include "framework/scheduler/scheduler.hpp"

#include <tenon/detail/future_state.hpp>

#include <atomic>
#include <chrono>
#include <memory>
#include <vector>

namespace tenon {
struct WorkerCounters;
}

namespace tenon::base {

/// Tasks and their futures, over the chosen scheduler.
class TaskPool final : public TaskProgress {
public:
    using State = detail::FutureState;

    TaskPool(std::unique_ptr<framework::Scheduler> scheduler, Engine& engine);
    TaskPool(const TaskPool&) = delete;
    TaskPool& operator=(const TaskPool&) = delete;
    ~TaskPool();

    /// `pool` if it still exists, and otherwise the process's newest, which may be null. A future may outlive its
    /// Runtime, and a coroutine that has awaited nothing of Tenon's knows none.
    static TaskPool* this_or_newest(TaskPool* pool) noexcept;

    [[nodiscard]] int workers() const { return scheduler_->workers(); }
    [[nodiscard]] Engine& engine() const { return engine_; }
    [[nodiscard]] UnobservedErrors& unobserved_errors() { return unobserved_errors_; }
    [[nodiscard]] std::vector<WorkerCounters> counters() const;

    /// Makes the calling thread that worker.
    void enlist(int worker);

    /// For a state that is not submitted.
    void adopt(State& state, State::Kind kind) noexcept {
        state.pool_.store(this, std::memory_order_relaxed);
        state.kind_ = kind;
    }

    /// Hands `awaiting` a reference to `awaited`.
    static void await(State& awaiting, State& awaited) noexcept {
        awaiting.awaited_.store(&awaited, std::memory_order_release);
    }

    /// These take the producer's reference, also if they throw.
    void submit(State& state);
    void submit_call(State& state, std::uint32_t depth) noexcept;

    /// Runs a submitted task here, unless a thread has begun it.
    bool try_run(State& state);

    /// The same, but the task is cancelled, which takes no stack.
    bool try_drop(State& state, const std::exception_ptr& error) noexcept;

    void wait(State& state);

    /// Makes a future ready. It returns the coroutine that awaits it, if any, for the caller to resume.
    [[nodiscard]] static detail::Resumption* publish(State& state, TaskPool* pool) noexcept;
    void schedule(detail::Resumption& resumption) noexcept;

    /// If this thread has resumed the coroutine at `frame` and has nothing else to do, it resumes `next` afterwards.
    static bool hand_on(const void* frame, detail::Resumption& next) noexcept;

    /// Runs a state's body on the spot, or gives it up.
    static void execute(State& state) noexcept;
    static void give_up(State& state, const std::exception_ptr& error, bool is_cancelled) noexcept {
        state.give_up(error, is_cancelled);
    }

    bool help(Helping helping, bool is_starved) override;

    /// Whether all tasks are done.
    [[nodiscard]] bool is_idle() const { return scheduler_->idle() && taken_back_ == 0; }

    /// As Runtime's `retire_workers` and `cancel_tasks`.
    void retire();
    std::size_t cancel();

    /// From now on no task begins. Returns false if some still run after `patience`.
    bool shut_down(std::chrono::nanoseconds patience);
    [[nodiscard]] bool is_shut_down() const { return is_shut_down_.load(std::memory_order_relaxed); }

private:
    struct ProxyTask : tenon_task {
        TaskPool* pool;
    };

    struct alignas(utils::false_sharing_size) Tally {
        std::atomic<std::uint64_t> run = 0;
    };

    // What the scheduler calls:
    static void run_task(tenon_task* task) noexcept;
    static void run_resumption(tenon_task* task) noexcept;
    static void run_ticket(tenon_task* task) noexcept;

    static State& state_of(tenon_task* task) { return *static_cast<State*>(task); }
    static bool is_harvested(tenon_task* task) noexcept;

    bool take_back(State& state) noexcept;
    bool finish_dropped(State& state) noexcept;
    bool claim(State& state, const void* runner) noexcept;
    void perform(State& state) noexcept;
    void resume(detail::Resumption* resumption) noexcept;
    void resubmit(tenon_task& task) noexcept;
    void count_run() noexcept;
    void help_as_stand_in() noexcept;
    bool serve_calls(std::uint32_t least_depth);
    [[gnu::noinline]] void wait_long(State& state);
    [[gnu::noinline]] void clear_husks();

    Engine& engine_;
    const void* const creator_ = thread_identity();
    std::atomic<bool> is_shut_down_ = false;
    // By worker, with the creator as 0, and then one that all other threads share.
    std::vector<Tally> tallies_;

    // Entries that stay in the scheduler's queue after a waiter has run their task.
    alignas(utils::false_sharing_size) std::atomic<std::int64_t> husks_ = 0;

    // Tasks that waiters outside any task have taken back, and which the scheduler therefore counts as done.
    std::atomic<int> taken_back_ = 0;

    alignas(utils::false_sharing_size) CallQueue calls_;
    ProxyTask ticket_{};
    SpareStacks stacks_;
    UnobservedErrors unobserved_errors_;
    alignas(utils::false_sharing_size) std::unique_ptr<framework::Scheduler> scheduler_;
    StandIns stand_ins_{[this] { help_as_stand_in(); }};
};

}  // namespace tenon::base
