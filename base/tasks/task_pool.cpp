#include "base/tasks/task_pool.hpp"

#include "base/fibers/dispatcher.hpp"
#include "base/fibers/stack_guard.hpp"
#include "base/fibers/wait_table.hpp"
#include "utils/at_scope_exit.hpp"
#include "utils/override.hpp"

#include <tenon/error.hpp>
#include <tenon/runtime.hpp>

#include <algorithm>
#include <cerrno>
#include <thread>
#include <utility>

namespace tenon::base {

/// Lets a coroutine that ends resume the one that awaits it, without going through the scheduler and without growing
/// the stack.
struct Trampoline {
    const void* frame;
    detail::Resumption* next = nullptr;
};

namespace {

constexpr std::int64_t most_tombstones = 1024;

// Incoming RPCs run back to back for this long, so that their replies are aggregated.
constexpr std::chrono::microseconds longest_run_of_calls{20};

// Incoming RPCs go before the scheduler's tasks, except once in this many times.
constexpr std::uint64_t calls_per_task = 8;

std::exception_ptr cancellation(const char* why) {
    return std::make_exception_ptr(Cancelled(std::string("the task was cancelled ") + why));
}

}  // namespace

TaskPool::TaskPool(std::unique_ptr<framework::Scheduler> scheduler, Engine& engine, const params::Registry& parameters,
                   std::function<void()> bind_as_first_worker)
    : engine_(engine),
      stack_size_(parameters["task_stack_size"].is_set ? parameters["task_stack_size"].size() : std::size_t{8} << 20),
      is_stack_size_set_(parameters["task_stack_size"].is_set),
      counts_(static_cast<std::size_t>(scheduler->workers()) + 1),
      proxy_{{.run = run_proxy, .depth = 1, .place = 0, .links = {}, .lineage = 0}, this},
      scheduler_(std::move(scheduler)) {
    if (parameters["task_overflow_report"].boolean()) report_stack_overflows();
    // A scheduler that has no threads to stop may be one for debugging, which promises the same order in each run.
    const Dispatcher::Options options{.workers = workers(),
                                      .stack_size = stack_size_,
                                      .stack_limit = static_cast<std::size_t>(parameters["task_stack_limit"].integer),
                                      .keeps_order = !scheduler_->can_stop(),
                                      .uses_creator = parameters["task_on_main_thread"].boolean(),
                                      .bind_as_first_worker = std::move(bind_as_first_worker)};
    dispatcher_ = std::make_unique<Dispatcher>(engine, static_cast<TaskSource&>(*this), options);
}

TaskPool::~TaskPool() = default;

std::vector<WorkerCounters> TaskPool::counters() const {
    std::vector<WorkerCounters> counters;
    for (int worker = 0; worker < workers(); ++worker) {
        const tenon_worker_counters counts = scheduler_->counters(worker);
        counters.push_back({counts_[static_cast<std::size_t>(worker)].run, counts.stolen, counts.slept});
    }
    counters.front().run += counts_.back().run;
    return counters;
}

bool TaskPool::runs_caller() const noexcept {
    const RunningTask* task = this_thread.task;
    while (task != nullptr && task->pool != this) task = task->outer;
    return task != nullptr;
}

void TaskPool::register_worker(int worker) {
    if (worker < 1 || worker >= workers()) throw Error("the pool has no worker " + std::to_string(worker));
    this_thread.pool = this;
    this_thread.worker = worker;
}

// It costs no atomic instruction. A count may be lost if a scheduler gives two threads the same index.
void TaskPool::count_run() noexcept {
    std::atomic<std::uint64_t>& run = own_counts().run;
    if (&run == &counts_.back().run) [[unlikely]]
        return void(run.fetch_add(1, std::memory_order_relaxed));
    run.store(run.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

TaskPool::Counts& TaskPool::own_counts() noexcept {
    if (this_thread.pool == this) return counts_[static_cast<std::size_t>(this_thread.worker)];
    return thread_identity() == creator_ ? counts_.front() : counts_.back();
}

// The counts only rise. So if the sums are equal, no task was outside the scheduler while that was asked.
bool TaskPool::is_idle() const {
    std::uint64_t balance = 0;
    for (const Counts& counts : counts_) balance -= counts.ended;
    if (!scheduler_->idle()) return false;
    for (const Counts& counts : counts_) balance += counts.begun;
    return balance == 0;
}

[[gnu::flatten]] void TaskPool::submit(State& state) {
    adopt(state, State::Kind::task);
    state.run = run_task;
    state.depth = next_depth();
    try {
        scheduler_->submit(state);
    } catch (...) {
        state.release();
        throw;
    }
    engine_.wake();
}

void TaskPool::submit_call(State& state, std::uint32_t depth) noexcept {
    adopt(state, State::Kind::call);
    state.depth = depth;
    if (calls_.push(state)) resubmit(proxy_);
    engine_.wake();
}

void TaskPool::schedule(detail::Resumption& resumption) noexcept {
    resumption.run = run_resumption;
    resumption.pool = this;
    resubmit(resumption);
    engine_.wake();
}

// Submits work that has no caller to throw to. An error fails the job.
void TaskPool::resubmit(tenon_task& task) noexcept {
    try {
        scheduler_->submit(task);
    } catch (...) {
        engine_.fail_job("the scheduler", std::current_exception());
    }
}

void TaskPool::run_task(tenon_task* task) noexcept {
    state_of(task).pool_.load(std::memory_order_relaxed)->on_dequeued(*task);
}

void TaskPool::run_resumption(tenon_task* task) noexcept {
    static_cast<detail::Resumption*>(task)->pool->on_dequeued(*task);
}

// The proxy is submitted again before the call runs, so that other workers can take further calls.
void TaskPool::run_proxy(tenon_task* task) noexcept {
    TaskPool& pool = *static_cast<ProxyTask*>(task)->pool;
    if (this_thread.taken != nullptr) return pool.on_dequeued(*task);
    tenon_task* const call = pool.take_call();
    if (pool.calls_.needs_proxy()) pool.resubmit(pool.proxy_);
    if (call != nullptr) pool.dispatcher_->run_on_worker(*call);
}

void TaskPool::on_dequeued(tenon_task& task) noexcept {
    ++own_counts().begun;
    if (this_thread.taken == nullptr) return dispatcher_->run_on_worker(task);
    *this_thread.taken = &task;
}

// Takes the scheduler's next entry without running it. It counts as begun.
tenon_task* TaskPool::dequeue() {
    tenon_task* task = nullptr;
    const utils::Override taking(this_thread.taken, &task);
    scheduler_->run_one();
    return task;
}

tenon_task* TaskPool::take_call(CallQueue::Order order, std::uint32_t least_depth) noexcept {
    if (calls_.is_empty()) return nullptr;
    ++own_counts().begun;
    tenon_task* const call = calls_.pop(order, least_depth);
    if (call == nullptr) ++own_counts().ended;
    return call;
}

tenon_task* TaskPool::take(Take which) {
    if (which == Take::nothing) return nullptr;
    if (which == Take::calls) return take_call();
    if (has_calls() && ++this_thread.picks % calls_per_task != 0) {
        if (tenon_task* const call = take_call()) return call;
    }
    while (tenon_task* const task = dequeue()) {
        if (task == &proxy_) {
            tenon_task* const call = take_call();
            if (calls_.needs_proxy()) resubmit(proxy_);
            ++own_counts().ended;
            if (call != nullptr) return call;
        } else if (task->run == run_task && state_of(task).runner_.load(std::memory_order_relaxed) != nullptr) {
            run(*task);  // a tombstone, which needs no stack of its own
        } else {
            return task;
        }
    }
    return take_call();
}

void TaskPool::put_back(tenon_task& task) noexcept {
    task.run == nullptr ? submit_call(state_of(&task), task.depth) : resubmit(task);
    ++own_counts().ended;
}

void TaskPool::run(tenon_task& task) noexcept {
    if (task.run == run_task) {
        if (claim(state_of(&task), stack_identity())) perform(state_of(&task));
        state_of(&task).release();
    } else if (task.run == run_resumption) {
        resume(static_cast<detail::Resumption*>(&task));
    } else {
        return serve_calls(task);
    }
    ++own_counts().ended;
}

// The stack may be of the reserve, which a less deep call must not take.
void TaskPool::serve_calls(tenon_task& first) noexcept {
    using std::chrono::steady_clock;
    const auto end = has_calls() ? steady_clock::now() + longest_run_of_calls : steady_clock::time_point();
    const std::uint32_t depth = first.depth;
    for (tenon_task* call = &first; call != nullptr;) {
        perform(state_of(call));
        state_of(call).release();
        ++own_counts().ended;
        call = has_calls() && steady_clock::now() < end ? take_call(CallQueue::Order::oldest, depth) : nullptr;
    }
}

// Claims a task that the scheduler has dequeued. Returns false if the entry was a tombstone.
bool TaskPool::claim(State& state, const void* runner) noexcept {
    const void* nobody = nullptr;
    if (state.runner_.compare_exchange_strong(nobody, runner, std::memory_order_relaxed)) return true;
    tombstones_.fetch_sub(1, std::memory_order_relaxed);
    return false;
}

// Claims a task that may still be in the scheduler's queue. The caller holds a reference of its own.
bool TaskPool::take_back(State& state) noexcept {
    const void* nobody = nullptr;
    if (state.runner_.load(std::memory_order_relaxed) != nobody) return false;
    if (scheduler_->can_withdraw()) [[likely]] {
        if (!scheduler_->withdraw(state)) return false;
        state.runner_.store(stack_identity(), std::memory_order_relaxed);
        // This drops the scheduler's reference. If the caller's is the only other, no thread can be changing the count.
        if (state.references_.load(std::memory_order_acquire) == 2) [[likely]] {
            state.references_.store(1, std::memory_order_relaxed);
        } else {
            state.references_.fetch_sub(1, std::memory_order_relaxed);
        }
        return true;
    }
    if (!state.runner_.compare_exchange_strong(nobody, stack_identity(), std::memory_order_relaxed)) return false;
    tombstones_.fetch_add(1, std::memory_order_relaxed);
    return true;
}

// A thread's stack may be smaller than a fiber's by default. Half of it will do, unless the program has asked for more.
bool TaskPool::has_room_for_task() const noexcept {
    if (this_thread.errno_address == nullptr) [[unlikely]]
        watch_own_stack();
    const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    const std::uintptr_t middle = this_thread.stack_middle;
    const std::uintptr_t with_half_a_fiber = this_thread.stack_bottom + stack_size_ / 2;
    return here > (is_stack_size_set_ ? with_half_a_fiber : std::min(middle, with_half_a_fiber));
}

[[gnu::flatten]] bool TaskPool::try_run(State& state) {
    if (state.runner_.load(std::memory_order_relaxed) != nullptr || !has_room_for_task()) [[unlikely]]
        return finish_dropped(state);
    const bool is_outermost = !is_in_task() || this_thread.task->pool != this;
    if (is_outermost) ++own_counts().begun;
    const utils::AtScopeExit ended([&] {
        if (is_outermost) ++own_counts().ended;
    });
    if (!take_back(state)) return finish_dropped(state);
    const utils::Override kept_errno(*this_thread.errno_address, *this_thread.errno_address);
    perform(state);
    if (tombstones_.load(std::memory_order_relaxed) > most_tombstones) [[unlikely]]
        clear_tombstones();
    return true;
}

bool TaskPool::try_drop(State& state, const std::exception_ptr& error) noexcept {
    if (!take_back(state)) return finish_dropped(state);
    state.give_up(error, true);
    state.finish();
    return true;
}

// Ends a task that `cancel` has marked as dropped. The first thread to get here does it, and returns true.
[[gnu::noinline]] bool TaskPool::finish_dropped(State& state) noexcept {
    const void* dropped = this;
    if (state.runner_.load(std::memory_order_relaxed) != dropped ||
        !state.runner_.compare_exchange_strong(dropped, stack_identity()))
        return false;
    state.give_up(cancellation("by cancel_tasks"), true);
    state.finish();
    return true;
}

// Dequeues a few entries. If no worker is idle, nothing else would remove the tombstones.
void TaskPool::clear_tombstones() {
    for (int attempt = 0; attempt < 2; ++attempt) {
        tenon_task* const task = dequeue();
        if (task == nullptr) return;
        const bool is_tombstone = task->run == run_task && state_of(task).runner_ != nullptr;
        is_tombstone ? run(*task) : put_back(*task);
    }
}

void TaskPool::execute(State& state) noexcept {
    std::exception_ptr error;
    bool is_cancelled = false;
    try {
        return state.execute();
    } catch (const Cancelled&) {
        error = std::current_exception();
        is_cancelled = true;  // the task has only passed on the cancellation of one that it waited for
    } catch (...) {
        error = std::current_exception();
    }
    state.give_up(std::move(error), is_cancelled);
}

void TaskPool::perform(State& state) noexcept {
    if (is_shut_down()) [[unlikely]] {
        state.give_up(cancellation("because the Runtime is ending"), true);
    } else {
        const RunningTask task{this_thread.task, this, &state, std::max(state.depth, 1U)};
        const utils::Override running(this_thread.task, &task);
        const Trace::Span span(engine_.trace(), Trace::Category::task,
                               state.kind_ == State::Kind::call ? "call" : "task");
        count_run();
        execute(state);
    }
    detail::Resumption* const next = publish(state);
    engine_.wake();
    if (next != nullptr) resume(next);
}

detail::Resumption* TaskPool::publish(State& state) noexcept {
    using Phase = State::Phase;
    const Phase before = state.phase_.exchange(Phase::ready, std::memory_order_acq_rel);
    if (before == Phase::pending) [[likely]]
        return nullptr;
    if (before != Phase::awaited) wake_waits_for(&state);
    return before == Phase::awaited || before == Phase::awaited_and_watched ? state.resumption_ : nullptr;
}

void TaskPool::resume_here(detail::Resumption& resumption) noexcept {
    const utils::Override kept_errno(errno, errno);
    ++own_counts().begun;
    resume(&resumption);
    ++own_counts().ended;
}

[[gnu::noinline]] void TaskPool::resume(detail::Resumption* resumption) noexcept {
    while (resumption != nullptr) {
        Trampoline trampoline{resumption->coroutine.address()};
        const utils::Override current(this_thread.trampoline, &trampoline);
        const RunningTask task{this_thread.task, this, nullptr, resumption->depth};
        const utils::Override running(this_thread.task, &task);
        if (is_shut_down()) [[unlikely]]  // what the coroutine refers to may be gone
            resumption->awaited->cancel(cancellation("because the Runtime is ending"));
        const Trace::Span span(engine_.trace(), Trace::Category::task, "coroutine");
        count_run();
        resumption->coroutine.resume();
        resumption = trampoline.next;
    }
    engine_.wake();
}

bool TaskPool::resume_next(const void* frame, detail::Resumption& next) noexcept {
    Trampoline* const trampoline = this_thread.trampoline;
    if (trampoline == nullptr || trampoline->frame != frame) return false;
    *trampoline = {nullptr, &next};
    return true;
}

void TaskPool::help_after_failure() noexcept {
    wake_waits_in(engine_);
    if (dispatcher_->help({.begins_tasks = false}) != TaskWork::done)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void TaskPool::retire() {
    engine_.require_may_block("retire_workers");
    if (runs_caller()) throw UsageError("retire_workers waits for all tasks, so a task cannot call it");
    engine_.wait({Activity::retirement}, [this] { return is_idle(); });
    while (!dispatcher_->stop_deputies() && is_idle()) std::this_thread::yield();  // one is just leaving its last task
    scheduler_->stop();
}

// First drains the scheduler, and marks each task as dropped by making the pool its runner. Coroutines and RPCs are
// submitted again. Only then does it end the dropped tasks, because that runs the program's code, which may wait for
// any of this work.
std::size_t TaskPool::cancel() {
    std::vector<tenon_task*> drained;
    const utils::AtScopeExit ended([&] { own_counts().ended += drained.size(); });
    do {
        if (drained.size() == drained.capacity()) drained.reserve(2 * drained.size() + 1);
    } while (drained.emplace_back(dequeue()) != nullptr);
    drained.pop_back();
    std::erase_if(drained, [this](tenon_task* task) {
        if (task->run == run_task && claim(state_of(task), this)) return false;
        task->run == run_task ? state_of(task).release() : resubmit(*task);
        ++own_counts().ended;
        return true;
    });
    for (tenon_task* task : drained) {
        finish_dropped(state_of(task));
        state_of(task).release();
    }
    return drained.size();
}

bool TaskPool::shut_down(std::chrono::nanoseconds timeout) {
    is_shut_down_ = true;
    dispatcher_->cancel_waits();
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    wake_waits_in(engine_);
    while (!is_idle() || !dispatcher_->stop_deputies()) {
        if (std::chrono::steady_clock::now() > deadline) return false;
        if (dispatcher_->help({.patience = timeout}) == TaskWork::done) continue;
        wake_waits_in(engine_);
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    scheduler_->stop();
    return true;
}

}  // namespace tenon::base
