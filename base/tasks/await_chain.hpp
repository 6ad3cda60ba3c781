#pragma once

#include "base/progress/engine.hpp"

#include <tenon/detail/future_state.hpp>

#include <vector>

namespace tenon::base {

/// What a waiter's future depends on right now: the future that its coroutine awaits, the one that this one's awaits,
/// and so on. Tasks at the end of that trail are the waiter's own, and it runs them if nobody has begun them.
class AwaitChain {
public:
    AwaitChain(TaskPool& pool, detail::FutureState& start) : pool_(pool), start_(start) {}

    /// Returns whether the future is ready. Throws UsageError if it never can be.
    bool follow();

    /// What else the waiter may run meanwhile.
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
