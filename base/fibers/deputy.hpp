// A thread of the program may leave Tenon for good at the end of any wait. A task that was suspended on it could then
// never resume. So such a thread runs only the tasks that its wait depends on. For all others it lends its CPU to a
// deputy, a thread of Tenon's, and blocks until the deputy's turn is over:
//
//   lender --- lent (the turn) ---> deputy, which begins and resumes tasks
//          <-- calling back -------   optional, and repeated: a task cannot go on until the lender's handlers have run
//          --- lent -------------->
//          <-- finished -----------
//
// With one worker the two never run at once, so the program needs no locks between its tasks and its main thread.
#pragma once

#include "base/fibers/baton.hpp"
#include "base/fibers/carrier.hpp"

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <optional>
#include <thread>

namespace tenon::base {

class Engine;

/// What a lender asks of a deputy.
struct Turn {
    bool runs_tasks = true;       ///< otherwise it runs only its own handlers
    tenon_task* first = nullptr;  ///< a task that the lender has taken
    Take take = Take::anything;
    Take take_while_lingering = Take::nothing;  ///< unless it is `nothing`, the turn goes on while there is work
    const Condition* is_over = nullptr;         ///< ends the turn; null if only the lender can test its wait

    /// If this is set, the lender may hold a mutex that a task needs. It then goes on without the deputy once that has
    /// slept on a lock for 10 ms, or after this time. `is_over` must be null.
    std::optional<std::chrono::nanoseconds> patience = std::nullopt;
};

class Deputy {
public:
    struct Options {
        bool resumes_alone;          ///< it resumes its tasks between turns too, as a worker would
        const void* home = nullptr;  ///< if set, it has no thread. Only this one may lend, and takes the turn itself
        std::function<void()> on_start = nullptr;
    };

    Deputy(Engine& engine, TaskSource& source, FiberPool& fibers, Options options);
    Deputy(const Deputy&) = delete;
    Deputy& operator=(const Deputy&) = delete;
    ~Deputy() { stop(); }

    [[nodiscard]] const Carrier& carrier() const noexcept { return carrier_; }

    /// Whether it is for the calling thread to lend to.
    [[nodiscard]] bool serves_caller() const noexcept {
        return options_.home != nullptr ? options_.home == thread_identity() && this_thread.fiber == nullptr
                                        : identity_.load(std::memory_order_relaxed) != thread_identity();
    }

    /// Whether it has work that only a turn lets it do.
    [[nodiscard]] bool needs_turn() const;

    /// Whether that work includes messages for a mailbox that one of its tasks has made.
    [[nodiscard]] bool has_due_handlers() const;

    /// Whether it could take a turn at once. It is only a hint.
    [[nodiscard]] bool is_free() const noexcept {
        return baton_.state() == State::idle && !is_resuming_.load(std::memory_order_relaxed);
    }

    /// Returns nothing if another thread is lending, or if the turn's patience has run out.
    std::optional<TaskWork> lend(const Turn& turn);

    /// For its own thread. It begins no task, since no thread has left it a CPU.
    TaskWork resume_between_turns();

    /// For its running task. The first says whether the lender's handlers are due, and the second has them run.
    [[nodiscard]] bool holds_up_lender() const;
    void call_back();

    /// Ends the thread until the next turn, unless it is in a turn or has tasks. Then it returns false.
    bool stop();

private:
    using State = Baton::State;

    static bool is_wanted(State state) noexcept { return state == State::lent || state == State::abandoned; }
    bool start_thread();
    std::optional<TaskWork> await_turn();
    bool run_handlers() noexcept;
    void serve() noexcept;
    TaskWork take_turn() noexcept;
    TaskWork linger();

    Engine& engine_;
    TaskSource& source_;
    const Options options_;
    Carrier carrier_;

    // Each side writes the plain members below only while it holds the baton.
    Baton baton_;
    Turn turn_;
    TaskWork work_ = TaskWork::none;
    std::thread thread_;
    std::atomic<const void*> lender_ = nullptr;
    std::atomic<const void*> identity_ = nullptr;
    std::atomic<pid_t> id_ = 0;
    std::atomic<bool> is_resuming_ = false;  // it is in a task between turns
};

/// Waits until `done`, on a thread of Tenon's that has suspended tasks on `carrier`. If the job fails, it lets those
/// tasks throw, and goes on.
void carry_until(Engine& engine, Carrier& carrier, Condition done) noexcept;

}  // namespace tenon::base
