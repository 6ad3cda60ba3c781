#include "base/tasks/await_chain.hpp"

#include "base/tasks/task_job.hpp"
#include "base/tasks/task_pool.hpp"

#include <tenon/error.hpp>

namespace tenon::base {

bool AwaitChain::follow() {
    if (!std::exchange(has_begun_, true)) arrive_at(start_);
    while (!start_.ready()) {
        detail::FutureState& end = steps_.empty() ? start_ : *steps_.back();
        if (end.ready()) {
            if (steps_.empty()) break;
            steps_.pop_back();
            helping_ = Helping::own_at_first;
            continue;
        }
        if (end.awaited_.load(std::memory_order_relaxed) == nullptr) return false;
        if (detail::StateReference next{end.awaited_.exchange(nullptr, std::memory_order_acquire)}) {
            arrive_at(*steps_.emplace_back(std::move(next)));
        }
    }
    return true;
}

void AwaitChain::arrive_at(detail::FutureState& end) {
    using Kind = detail::FutureState::Kind;
    // A task that another thread runs will finish without this thread's help. So will a coroutine, unless it is queued.
    // Communication may depend on any task.
    helping_ = end.kind_ >= Kind::collective  ? Helping::any
               : end.kind_ == Kind::coroutine ? Helping::own_at_first
                                              : Helping::own;
    if (end.kind_ == Kind::task) run_or_check(end);
    if (end.kind_ != Kind::job) return;
    if (const detail::StateReference task_group{end.awaited_.exchange(nullptr, std::memory_order_acquire)}) {
        for (const detail::StateReference& member : static_cast<const TaskGroup&>(*task_group).members)
            run_or_check(*member);
    }
}

void AwaitChain::run_or_check(detail::FutureState& task) {
    if (task.pool_.load(std::memory_order_relaxed) == &pool_ && pool_.try_run(task)) return;
    if (task.runner_.load(std::memory_order_relaxed) == thread_identity() && !task.ready()) {
        throw UsageError(
            "Future::get waits for a task that is itself waiting, further down this thread's stack, so neither could "
            "end. A task that depends on another task's communication, or on its own parent, must be a coroutine, and "
            "co_await");
    }
}

}  // namespace tenon::base
