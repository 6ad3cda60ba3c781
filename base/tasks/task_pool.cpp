#include "base/tasks/task_pool.hpp"

#include "base/tasks/await_chain.hpp"
#include "base/tasks/override.hpp"
#include "utils/at_scope_exit.hpp"

#include <tenon/error.hpp>
#include <tenon/runtime.hpp>

#include <algorithm>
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

// A wait runs incoming RPCs back to back for this long, so that their replies are aggregated.
constexpr std::chrono::microseconds longest_run_of_calls{20};

/// The pools that exist in this process. It is trivially destructible, because a Runtime may have static storage.
struct PoolRegistry {
    std::atomic<TaskPool*> newest = nullptr;
    utils::SpinLock lock;  // guards `all` and the writes to `newest`; no other lock is taken under it
    std::vector<TaskPool*>* all = nullptr;
};
constinit PoolRegistry living;

std::exception_ptr cancellation(const char* why) {
    return std::make_exception_ptr(Cancelled(std::string("the task was cancelled ") + why));
}

}  // namespace

TaskPool::TaskPool(std::unique_ptr<framework::Scheduler> scheduler, Engine& engine)
    : engine_(engine),
      run_counts_(static_cast<std::size_t>(scheduler->workers()) + 1),
      scheduler_(std::move(scheduler)) {
    proxy_.run = run_proxy;
    proxy_.depth = 1;
    proxy_.pool = this;
    engine.attach(*this);
    const std::scoped_lock lock(living.lock);
    if (living.all == nullptr) living.all = new std::vector<TaskPool*>;
    living.all->push_back(this);
    living.newest = this;
}

TaskPool::~TaskPool() {
    const std::scoped_lock lock(living.lock);
    std::erase(*living.all, this);
    living.newest = living.all->empty() ? nullptr : living.all->back();
}

TaskPool* TaskPool::this_or_newest(TaskPool* pool) noexcept {
    TaskPool* const newest = living.newest.load(std::memory_order_acquire);
    if (pool == newest || pool == nullptr || newest == nullptr) [[likely]]
        return newest;
    const std::scoped_lock lock(living.lock);
    return std::ranges::count(*living.all, pool) != 0 ? pool : living.newest.load();
}

std::vector<WorkerCounters> TaskPool::counters() const {
    std::vector<WorkerCounters> counters;
    for (int worker = 0; worker < workers(); ++worker) {
        const tenon_worker_counters counts = scheduler_->counters(worker);
        counters.push_back({run_counts_[static_cast<std::size_t>(worker)].run, counts.stolen, counts.slept});
    }
    counters.front().run += run_counts_.back().run;
    return counters;
}

void TaskPool::register_worker(int worker) {
    if (worker < 1 || worker >= workers()) throw Error("the pool has no worker " + std::to_string(worker));
    this_thread.pool = this;
    this_thread.worker = worker;
}

void TaskPool::count_run() noexcept {
    const bool is_worker = this_thread.pool == this;
    if (is_worker || thread_identity() == creator_) [[likely]] {
        std::atomic<std::uint64_t>& run = run_counts_[is_worker ? static_cast<std::size_t>(this_thread.worker) : 0].run;
        run.store(run.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    } else {
        run_counts_.back().run.fetch_add(1, std::memory_order_relaxed);
    }
}

[[gnu::flatten]] void TaskPool::submit(State& state) {
    adopt(state, State::Kind::task);
    state.run = run_task;
    state.depth = next_depth();
    state.lineage = next_lineage();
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
    state.depth = std::max(depth, 1U);
    const Override unrelated(this_thread.lineage, std::uint64_t{0});
    state.lineage = next_lineage();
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

// While `cancel` drains the scheduler on this thread, this collects the task and returns true.
bool TaskPool::collect_if_draining(tenon_task* task) noexcept {
    if (this_thread.drained == nullptr) [[likely]]
        return false;
    this_thread.drained->push_back(task);  // `cancel` has reserved room, so this cannot throw
    return true;
}

void TaskPool::run_task(tenon_task* task) noexcept {
    if (collect_if_draining(task)) return;
    State& state = state_of(task);
    TaskPool& pool = *state.pool_.load(std::memory_order_relaxed);
    if (pool.claim(state, thread_identity())) pool.perform(state);
    state.release();
}

void TaskPool::run_resumption(tenon_task* task) noexcept {
    if (collect_if_draining(task)) return;
    auto* const resumption = static_cast<detail::Resumption*>(task);
    resumption->pool->resume(resumption);
}

void TaskPool::run_proxy(tenon_task* task) noexcept {
    if (collect_if_draining(task)) return;
    TaskPool& pool = *static_cast<ProxyTask*>(task)->pool;
    const auto [call, has_more] = pool.calls_.take_for_proxy();
    if (has_more) pool.resubmit(pool.proxy_);
    if (call == nullptr) return;
    const detail::StateReference state(&state_of(call));
    pool.perform(*state);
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
        state.runner_.store(thread_identity(), std::memory_order_relaxed);
        state.references_.fetch_sub(1, std::memory_order_relaxed);  // the scheduler's reference
        return true;
    }
    if (!state.runner_.compare_exchange_strong(nobody, thread_identity(), std::memory_order_relaxed)) return false;
    tombstones_.fetch_add(1, std::memory_order_relaxed);
    return true;
}

[[gnu::flatten]] bool TaskPool::try_run(State& state) {
    const bool is_outermost = this_thread.depth == 0;
    if (is_outermost) ++taken_back_;
    const utils::AtScopeExit ended([&] {
        if (is_outermost) --taken_back_;
    });
    return stacks_.run_with_room([&] {
        if (!take_back(state)) return finish_dropped(state);
        perform(state);
        if (tombstones_.load(std::memory_order_relaxed) > most_tombstones) [[unlikely]]
            clear_tombstones();
        return true;
    });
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
        !state.runner_.compare_exchange_strong(dropped, thread_identity()))
        return false;
    state.give_up(cancellation("by cancel_tasks"), true);
    state.finish();
    return true;
}

// Dequeues a few entries. If no worker is idle, nothing else would remove the tombstones.
void TaskPool::clear_tombstones() {
    if (this_thread.is_exclusive) return;
    for (int attempt = 0; attempt < 2; ++attempt) scheduler_->run_one(descendants_only());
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
        const Override depth(this_thread.depth, std::max(state.depth, next_depth()));
        const Override lineage(this_thread.lineage, state.lineage);
        const Trace::Span span(engine_.trace(), Trace::Category::task,
                               state.kind_ == State::Kind::call ? "call" : "task");
        count_run();
        execute(state);
    }
    if (detail::Resumption* next = publish(state, this)) resume(next);
}

detail::Resumption* TaskPool::publish(State& state, TaskPool* pool) noexcept {
    const bool is_awaited =
        state.phase_.exchange(State::Phase::ready, std::memory_order_acq_rel) == State::Phase::awaited;
    if (pool != nullptr) pool->engine_.wake();
    return is_awaited ? state.resumption_ : nullptr;
}

[[gnu::noinline]] void TaskPool::resume(detail::Resumption* resumption) noexcept {
    while (resumption != nullptr) {
        Trampoline trampoline{resumption->coroutine.address()};
        const Override current(this_thread.trampoline, &trampoline);
        const Override depth(this_thread.depth, std::max(resumption->depth, next_depth()));
        const Override lineage(this_thread.lineage, resumption->lineage);
        if (is_shut_down()) [[unlikely]]  // what the coroutine refers to may be gone
            resumption->awaited->cancel(cancellation("because the Runtime is ending"));
        const Trace::Span span(engine_.trace(), Trace::Category::task, "coroutine");
        count_run();
        resumption->coroutine.resume();
        resumption = trampoline.next;
    }
}

bool TaskPool::resume_next(const void* frame, detail::Resumption& next) noexcept {
    Trampoline* const trampoline = this_thread.trampoline;
    if (trampoline == nullptr || trampoline->frame != frame) return false;
    *trampoline = {nullptr, &next};
    return true;
}

void TaskPool::wait(State& state) {
    engine_.require_may_block("Future::get");
    if (state.kind_ != State::Kind::task || !try_run(state)) wait_long(state);
}

void TaskPool::wait_long(State& state) {
    AwaitChain chain(*this, state);
    const Activity activity = state.kind_ == State::Kind::answer ? Activity::call : Activity::future;
    engine_.wait({.activity = activity, .helping = &chain.helping()}, [&] { return chain.follow(); });
}

// A task that a wait starts may wait in turn, so tasks nest on one stack. The nesting is bounded in three steps:
// 1. Up to `most_helping` nested tasks, a wait may start a task of any depth.
// 2. Beyond that it starts only deeper tasks, of which only a limited number can nest.
// 3. If the wait is then starved, the task that it needs may be among the others, so the limit doubles.
bool TaskPool::help(Helping helping, bool is_starved) {
    ThreadState& thread = this_thread;
    if (thread.is_exclusive) [[unlikely]] {
        // A serial procedure is running further down this stack. Anything started here might wait for another call of
        // that procedure, and deadlock. So a stand-in thread runs the work.
        try {
            if (is_starved || !calls_.is_empty()) stand_ins_.request();
        } catch (const std::runtime_error& error) {
            engine_.raise(NodeControlBlock::Cause::limit, error.what());
        }
        return false;
    }
    const std::uint32_t deeper = thread.depth == 0 ? 0 : next_depth();
    const bool is_at_limit = thread.helping >= thread.most_helping;
    const std::uint32_t for_calls = is_at_limit && !is_starved ? deeper : 0;
    const bool only_descendants = helping == Helping::own || (helping == Helping::own_at_first && !is_starved);
    const tenon_task_filter for_tasks = only_descendants ? descendants_only() : tenon_task_filter{for_calls, 0, 0};

    const Override count(thread.helping, thread.helping + 1);
    const Override limit(thread.most_helping, is_at_limit && is_starved ? 2 * thread.helping : thread.most_helping);
    return stacks_.run_with_room([&] {
        const bool calls_go_first = !calls_.is_empty() && ++thread.helps % 8 != 0;
        return (calls_go_first && serve_calls(for_calls)) || scheduler_->run_one(for_tasks) || serve_calls(for_calls);
    });
}

void TaskPool::help_as_stand_in() noexcept {
    try {
        if (!is_shut_down()) help(Helping::any, true);
    } catch (...) {
        engine_.fail_job("a thread that stands in for a blocked call", std::current_exception());
    }
}

// The caller must not run the calls itself, since it may hold a mutex that their function takes. It waits instead, so a
// program with one worker still sees only one thread at a time run its code.
bool TaskPool::serve_calls_elsewhere() {
    if (!call_servers_.are_idle()) return false;
    if (calls_.is_empty()) return true;
    ++delegators_;
    const utils::AtScopeExit gone([this] { --delegators_; });
    call_servers_.request();
    return call_servers_.wait_unless_blocked();
}

void TaskPool::serve_delegated_calls() noexcept {
    while (delegators_ != 0 && !is_shut_down() && serve_calls(0)) {
    }
    engine_.end_streams();
    engine_.wake();
}

bool TaskPool::serve_calls(std::uint32_t least_depth) {
    using Clock = std::chrono::steady_clock;
    tenon_task* call = calls_.take(least_depth);
    if (call == nullptr) return false;
    const Clock::time_point end = calls_.is_empty() ? Clock::time_point() : Clock::now() + longest_run_of_calls;
    do {
        perform(state_of(call));
        state_of(call).release();
    } while (!calls_.is_empty() && Clock::now() < end && (call = calls_.take(least_depth)) != nullptr);
    return true;
}

void TaskPool::retire() {
    engine_.require_may_block("retire_workers");
    if (this_thread.depth != 0) throw UsageError("retire_workers waits for all tasks, so a task cannot call it");
    engine_.wait({Activity::retirement}, [this] { return is_idle(); });
    scheduler_->stop();
}

// First drains the scheduler, and marks each task as dropped by making the pool its runner. Coroutines and RPCs are
// submitted again. Only then does it end the dropped tasks, because that runs the program's code, which may wait for
// any of this work.
std::size_t TaskPool::cancel() {
    std::vector<tenon_task*> drained;
    {
        const Override draining(this_thread.drained, &drained);
        do {
            if (drained.size() == drained.capacity()) drained.reserve(2 * drained.size() + 1);
        } while (scheduler_->run_one());
    }
    std::erase_if(drained, [this](tenon_task* task) {
        if (task->run != run_task) {
            resubmit(*task);
        } else if (!claim(state_of(task), this)) {
            state_of(task).release();
        } else {
            return false;
        }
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
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    while (!is_idle() || !stand_ins_.are_idle() || !call_servers_.are_idle()) {
        if (std::chrono::steady_clock::now() > deadline) return false;
        if (!scheduler_->run_one()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    stand_ins_.stop();
    call_servers_.stop();
    scheduler_->stop();
    return true;
}

}  // namespace tenon::base
