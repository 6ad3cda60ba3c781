#include "base/fibers/carrier.hpp"

#include <tenon/mca/scheduler.h>

#include <algorithm>
#include <mutex>

namespace tenon::base {
namespace {

// Ready tasks go first, since they free their stacks. But one step in this many turns to the others, so none starves.
constexpr std::uint64_t fairness_interval = 8;

// A step tests only this many polled tasks before it begins a new one. Testing all would make starting many quadratic.
constexpr std::size_t tests_before_start = 16;

// With more tasks than this, the deepest RPCs go first. They are the likeliest to let other tasks end.
constexpr int most_tasks_for_oldest_first = 64;

}  // namespace

TaskWork Carrier::start(tenon_task& task) noexcept {
    count_tasks(1);
    if (Fiber* const fiber = fibers_.take(task.depth)) [[likely]] {
        begin(task, *fiber);
        return TaskWork::done;
    }
    held_.store(&task, std::memory_order_relaxed);
    fibers_.count_starved(1);
    return TaskWork::polling;
}

// What it does depends only on the tasks, and not on how many idle steps there have been. So a program that does not
// communicate runs in the same order each time.
TaskWork Carrier::step(Take which) {
    if (progress_ % fairness_interval != 0 && resume_ready()) return TaskWork::done;
    const std::size_t polled = polled_.size();
    const std::size_t first = std::min(polled, tests_before_start);
    const bool has_gone_on = test_polled(first);
    if (begin_next(which) || has_gone_on || resume_ready() || test_polled(polled - first)) return TaskWork::done;
    if (yielded_ != 0) return TaskWork::yielding;
    return polled_.empty() && !holds_task() ? TaskWork::none : TaskWork::polling;
}

void Carrier::begin(tenon_task& task, Fiber& fiber) noexcept {
    ++progress_;
    fiber.assign(source_, task);
    resume(fiber);
}

bool Carrier::begin_next(Take which) {
    if (holds_task()) [[unlikely]]
        return begin_held() || (which != Take::nothing && begin_in_reserve());
    const bool prefers_depth =
        which != Take::nothing && tasks_ > most_tasks_for_oldest_first && progress_ % fairness_interval != 0;
    tenon_task* task = prefers_depth ? source_.take_deepest_call(2) : nullptr;
    if (task == nullptr) task = source_.take(which);
    return task != nullptr && start(*task) == TaskWork::done;
}

bool Carrier::begin_held() noexcept {
    Fiber* const fiber = fibers_.take(held_.load(std::memory_order_relaxed)->depth);
    if (fiber == nullptr) return false;
    fibers_.count_starved(-1);
    begin(*held_.exchange(nullptr, std::memory_order_relaxed), *fiber);
    return true;
}

bool Carrier::begin_in_reserve() noexcept {
    tenon_task* const call = source_.take_deepest_call(fibers_.least_depth_for_reserve());
    if (call == nullptr) return false;
    Fiber* const fiber = fibers_.take(call->depth);
    if (fiber == nullptr) {
        source_.put_back(*call);
        return false;
    }
    count_tasks(1);
    begin(*call, *fiber);
    return true;
}

void Carrier::resume(Fiber& fiber) noexcept {
    const bool has_ended = fiber.resume();
    has_polled_.store(!polled_.empty(), std::memory_order_relaxed);
    if (!has_ended) return;
    ++progress_;
    fibers_.give_back(fiber);
    count_tasks(-1);
}

bool Carrier::resume_ready() noexcept {
    if (!has_ready_.load(std::memory_order_relaxed)) return false;
    std::unique_lock lock(lock_);
    Fiber& fiber = ready_.front();
    ready_.pop_front();
    has_ready_.store(!ready_.empty(), std::memory_order_relaxed);
    lock.unlock();
    ++progress_;
    resume(fiber);
    return true;
}

// Stops at the first task that makes progress. The next test begins after it.
bool Carrier::test_polled(std::size_t count) noexcept {
    const std::uint64_t before = progress_;
    for (; count != 0 && progress_ == before && !polled_.empty(); --count) {
        Fiber& fiber = polled_.front();
        polled_.pop_front();
        resume(fiber);
    }
    return progress_ != before;
}

void Carrier::defer() noexcept {
    polled_.push_back(*this_thread.fiber);
    park();
}

bool Carrier::yield() noexcept {
    const std::uint64_t before = progress_;
    ++yielded_;
    defer();
    --yielded_;
    return progress_ != before;
}

void Carrier::make_ready(Fiber& fiber) noexcept {
    const std::scoped_lock lock(lock_);
    ready_.push_back(fiber);
    has_ready_.store(true, std::memory_order_relaxed);
}

}  // namespace tenon::base
