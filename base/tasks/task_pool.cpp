#include "base/tasks/task_pool.hpp"

#include "utils/at_scope_exit.hpp"

#include <tenon/error.hpp>
#include <tenon/future.hpp>

#include <algorithm>
#include <thread>
#include <vector>

namespace tenon::base {
namespace {

// Each level holds a task's frames, and a stack has some megabytes.
constexpr int deepest_helping = 64;

}  // namespace

TaskPool::TaskPool(std::unique_ptr<framework::Scheduler> scheduler, int workers, Engine& engine)
    : engine_(engine), workers_(workers), scheduler_(std::move(scheduler)) {
    engine.attach(*this);
}

void TaskPool::submit(detail::FutureState& state) {
    state.pool_.store(this, std::memory_order_relaxed);
    state.claimed_.store(false, std::memory_order_relaxed);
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
    resumption.run = [](tenon_task* task) { static_cast<detail::Resumption*>(task)->coroutine.resume(); };
    try {
        scheduler_->submit(resumption);
    } catch (const std::exception&) {
        resumption.coroutine.resume();  // on this stack, rather than never
    }
}

void TaskPool::run_queued(tenon_task* task) noexcept {
    detail::FutureState& state = *static_cast<detail::FutureState::Task*>(task)->state;
    if (!state.claimed_.exchange(true, std::memory_order_acq_rel)) {
        state.pool_.load(std::memory_order_relaxed)->run_claimed(state);
    }
    state.release();
}

void TaskPool::run_claimed(detail::FutureState& state) noexcept {
    try {
        if (cancelled_.load(std::memory_order_relaxed)) {
            state.is_cancelled_ = true;
            throw Error("the task was cancelled, because the job is ending with a failure");
        }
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
    if (this_thread.helping_depth >= deepest_helping) return false;
    ++this_thread.helping_depth;
    const utils::AtScopeExit surfaced([] { --this_thread.helping_depth; });
    return scheduler_->run_one();
}

void TaskPool::retire() {
    engine_.wait({Activity::shutdown}, [this] { return scheduler_->idle(); });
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
