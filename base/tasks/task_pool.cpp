#include "base/tasks/task_pool.hpp"

#include "utils/at_scope_exit.hpp"

#include <tenon/error.hpp>
#include <tenon/future.hpp>

#include <pthread.h>

#include <algorithm>
#include <thread>
#include <utility>
#include <vector>

namespace tenon::base {
namespace {

// A wait that has put back this many tasks stops looking for one that it may run.
constexpr int most_refusals = 8;

// A wait that has passed its own check of the stack must pass the one in the frames below it.
constexpr std::uintptr_t helping_reserve = 16384;

std::atomic<TaskPool*> newest_pool = nullptr;

/// Gives a variable a value for a scope.
class Override {
public:
    Override(int& variable, int value) : variable_(variable), before_(std::exchange(variable, value)) {}
    Override(const Override&) = delete;
    Override& operator=(const Override&) = delete;
    ~Override() { variable_ = before_; }

private:
    int& variable_;
    int before_;
};

/// Half of a thread's stack is for waits that run tasks that wait.
bool has_stack_for_helping(std::uintptr_t overdraft = 0) {
    if (this_thread.stack_floor == 0) {
        pthread_attr_t attributes;
        void* lowest = nullptr;
        std::size_t size = 2;
        if (::pthread_getattr_np(::pthread_self(), &attributes) == 0) {
            ::pthread_attr_getstack(&attributes, &lowest, &size);
            ::pthread_attr_destroy(&attributes);
        }
        this_thread.stack_floor = reinterpret_cast<std::uintptr_t>(lowest) + size / 2;
    }
    return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) + overdraft > this_thread.stack_floor;
}

}  // namespace

TaskPool::TaskPool(std::unique_ptr<framework::Scheduler> scheduler, int workers, Engine& engine)
    : engine_(engine), workers_(workers), scheduler_(std::move(scheduler)) {
    engine.attach(*this);
    newest_pool = this;
}

TaskPool::~TaskPool() {
    TaskPool* self = this;
    newest_pool.compare_exchange_strong(self, nullptr);
}

TaskPool* TaskPool::newest() { return newest_pool; }

void TaskPool::submit(detail::FutureState& state) {
    state.pool_.store(this, std::memory_order_relaxed);
    state.claimed_.store(false, std::memory_order_relaxed);
    state.level_ = this_thread.task_level + 1;
    state.task_.run = run_queued;
    state.task_.state = &state;
    try {
        scheduler_->submit(state.task_);
    } catch (...) {
        state.release();
        throw;
    }
    engine_.wake();
}

void TaskPool::resume(detail::Resumption& resumption) noexcept {
    resumption.run = [](tenon_task* task) {
        const Override level(this_thread.task_level, this_thread.task_level + 1);
        const Override helped(this_thread.least_helped, 0);
        static_cast<detail::Resumption*>(task)->coroutine.resume();
    };
    try {
        scheduler_->submit(resumption);
    } catch (const std::exception&) {
        resumption.coroutine.resume();  // on this stack, rather than never
    }
}

void TaskPool::run_queued(tenon_task* task) noexcept {
    detail::FutureState& state = *static_cast<detail::FutureState::Task*>(task)->state;
    TaskPool& pool = *state.pool_.load(std::memory_order_relaxed);
    if (state.level_ < this_thread.least_helped && pool.put_back(state)) return;
    if (!state.claimed_.exchange(true, std::memory_order_acq_rel)) pool.run_claimed(state);
    state.release();
}

bool TaskPool::put_back(detail::FutureState& state) noexcept {
    if (state.claimed_.load(std::memory_order_relaxed)) return false;
    try {
        scheduler_->submit(state.task_);
    } catch (const std::exception&) {
        return false;
    }
    ++this_thread.refusals;
    return true;
}

void TaskPool::run_claimed(detail::FutureState& state) noexcept {
    try {
        if (cancelled_.load(std::memory_order_relaxed)) {
            state.is_cancelled_ = true;
            throw Error("the task was cancelled, because the job is ending with a failure");
        }
        const Override level(this_thread.task_level, std::max(state.level_, this_thread.task_level + 1));
        const Override helped(this_thread.least_helped, 0);
        state.execute();
    } catch (...) {
        state.fail(std::current_exception());
    }
    state.finish();
}

void TaskPool::wait(detail::FutureState& state) {
    engine_.require_may_block("Future::get");
    if (!state.claimed_.load(std::memory_order_relaxed) && !state.claimed_.exchange(true, std::memory_order_acq_rel)) {
        if (scheduler_->withdraw(state.task_)) state.release();
        run_claimed(state);
        return;
    }
    // A task that is running elsewhere gets done without help. So a task that waits for one helps only with tasks that
    // are nested deeper than itself: a sibling might wait for this task, on top of it, for ever.
    const bool is_running = state.level_ != 0;
    const Override helped(this_thread.least_helped, is_running ? this_thread.task_level + 1 : 0);
    const Override refusals(this_thread.refusals, 0);
    if (!is_running && this_thread.task_level != 0 && !has_stack_for_helping()) {
        throw UsageError(
            "so many tasks block in Future::get that the stack is half full. Make them coroutines, and co_await");
    }
    engine_.wait({Activity::future}, [&] { return state.ready(); });
}

void TaskPool::parallel_for(std::size_t count, detail::FunctionRef<void(std::size_t, std::size_t)> run) {
    engine_.require_may_block("parallel_for");
    const auto threads = std::min(count, static_cast<std::size_t>(workers_));

    // Guided self-scheduling (Polychronopoulos and Kuck, 1987): chunks shrink, so that the threads end together.
    std::atomic<std::size_t> next = 0;
    std::atomic<bool> has_failed = false;
    std::exception_ptr error;
    const auto work = [&]() noexcept {
        try {
            for (std::size_t from = next.load(std::memory_order_relaxed); from < count;) {
                const std::size_t to =
                    from + (threads == 1 ? count : std::max<std::size_t>(1, (count - from) / (2 * threads)));
                if (!next.compare_exchange_weak(from, to, std::memory_order_relaxed)) continue;
                run(from, to);
                from = next.load(std::memory_order_relaxed);
            }
        } catch (...) {
            next.store(count, std::memory_order_relaxed);
            if (!has_failed.exchange(true)) error = std::current_exception();
        }
    };

    std::vector<detail::StatePointer<void>> helpers;
    helpers.reserve(threads - 1);
    {
        const utils::AtScopeExit joined([&] {
            for (const auto& helper : helpers) join(*helper);
        });
        while (helpers.size() < threads - 1) {
            detail::StatePointer<void> helper(new detail::TaskState<void, decltype(work)>(work));
            submit(*helper);
            helpers.push_back(std::move(helper));
        }
        work();
    }
    if (error) std::rethrow_exception(error);
}

// A helper uses its caller's frame, so not even a failed job may leave before it has ended.
void TaskPool::join(detail::FutureState& helper) noexcept {
    try {
        wait(helper);
    } catch (const std::exception&) {
        while (!helper.ready()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

bool TaskPool::poll() {
    if (this_thread.task_level != 0) {
        const bool has_given_up = this_thread.least_helped != 0 && this_thread.refusals >= most_refusals;
        if (has_given_up || !has_stack_for_helping(helping_reserve)) return false;
    }
    return scheduler_->run_one();
}

bool TaskPool::cancel(std::chrono::nanoseconds patience) {
    cancelled_ = true;
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (!scheduler_->idle()) {
        if (std::chrono::steady_clock::now() > deadline) return false;
        if (!scheduler_->run_one()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return true;
}

}  // namespace tenon::base
