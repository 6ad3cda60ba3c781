#pragma once

#include "base/progress/engine.hpp"

#include <tenon/detail/future_state.hpp>

#include <vector>

namespace tenon::base {

/// Follows what a blocked Future::get depends on: the future that its coroutine awaits, the future that this one's
/// coroutine awaits, and so on. The waiting thread runs the tasks at the end of that chain itself, if no thread has
/// begun them.
class AwaitChain {
public:
    AwaitChain(TaskPool& pool, detail::FutureState& start) : pool_(pool), start_(start) {}

    /// Follows the chain as far as it goes now. Returns whether the future is ready. Throws UsageError if it depends on
    /// a task that is blocked further down this thread's stack.
    bool follow();

    /// Which other tasks the waiting thread may run meanwhile.
    [[nodiscard]] const Helping& helping() const { return helping_; }

private:
    void arrive_at(detail::FutureState& end);
    void run_or_check(detail::FutureState& task);

    TaskPool& pool_;
    detail::FutureState& start_;
    std::vector<detail::StateReference> steps_;
    bool has_begun_ = false;
    Helping helping_ = Helping::any;
};

}  // namespace tenon::base
