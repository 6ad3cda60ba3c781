#pragma once

#include "base/progress/thread_state.hpp"

#include <tenon/detail/future_state.hpp>

#include <vector>

namespace tenon::base {

/// For messages: "a task", "a collective", and so on.
const char* source_of(detail::FutureState::Kind kind);

/// A wait for a future. It follows what that depends on: the future that its coroutine awaits, the future that this
/// one's coroutine awaits, and so on. The waiter cannot go on before that work has ended, so it runs the work on its
/// own stack, unless it has begun elsewhere.
class AwaitChain {
public:
    AwaitChain(TaskPool& pool, detail::FutureState& start) : pool_(pool), start_(start) {}

    /// Returns when the future is ready, or when it is a coroutine's and PoolReference::must_leave. See Wait for
    /// `must_finish`.
    void follow(bool must_finish = false);

    /// Call it when a task has found that future not ready. Returns true now and then, once the task has been testing
    /// the same futures in a tight loop for `longest_wait_without_tasks`.
    static bool is_spinning_on(detail::FutureState& state) noexcept;

private:
    using State = detail::FutureState;
    using Phase = State::Phase;

    static bool watch(State& state) noexcept;
    [[nodiscard]] bool must_leave() const noexcept;
    bool try_run(State& task);
    void run_members(const State& task_group);
    [[nodiscard]] bool stands_in() const noexcept { return this_thread.followed == &followed_; }
    void stop_standing_in() noexcept;
    void block_on(State& end, bool must_finish);
    void block_and_resume(State& end);

    TaskPool& pool_;
    State& start_;
    std::vector<detail::StateReference> steps_;
    const FollowedFuture followed_{this_thread.followed, &start_};
};

}  // namespace tenon::base
