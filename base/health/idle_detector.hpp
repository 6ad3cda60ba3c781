#pragma once

#include "base/coll/async_barrier.hpp"
#include "base/coll/team_dispatcher.hpp"
#include "base/health/cpu_times.hpp"
#include "base/mailbox/mailbox_table.hpp"
#include "base/tasks/task_pool.hpp"

#include <atomic>
#include <chrono>
#include <mutex>

namespace tenon::base {

/// Finds out that all ranks of the job are waiting, with nothing in flight. A rank that is shutting down needs to know
/// that, because the others may be waiting for something that it will never send.
///
/// It works in waves (Mattern, Distributed Computing 2, 1987), each of which is a roll call of the world:
///
///     a rank that has been idle for half a second  ->  up the tree: has it done anything since its last answer?
///     rank 0, once all have answered               ->  down the tree: how many have
///
/// A wave in which none has is idle. A rank that is busy does not answer, so a job that works sends nothing.
///
/// A rank counts as idle while any one thread waits or only polls, though another may be reading a file. It is blocked
/// if the thread that made its Runtime is in a wait, which is the stronger sign.
class IdleDetector final : public IdleObserver {
public:
    /// On the thread that makes the Runtime.
    IdleDetector(Engine& engine, AsyncBarrier& of_world, TeamDispatcher& team_dispatcher, MailboxTable& mailbox_table,
                 TaskPool& tasks);

    void check(Activity activity) override;

    /// Whether the last wave was idle, and this rank has done nothing since.
    [[nodiscard]] bool is_job_idle() const { return is_job_idle_; }

    /// While this is set, about ten seconds in which all ranks are blocked fail the job.
    void set_may_give_up(bool may_give_up) { may_give_up_ = may_give_up; }

    /// Counts as work, so that the waves so far are forgotten.
    void restart();

    /// This rank answers no more waves.
    void stop();

private:
    using Clock = std::chrono::steady_clock;

    /// What one thread has seen at one time.
    struct Sample {
        Clock::time_point time;
        CpuTimes cpu;
        std::uint64_t polls;
        std::uint64_t loop_polls;
        std::uint64_t work;  // a hash that changes with anything that the rank does in Tenon
    };

    [[nodiscard]] Sample take_sample(Activity activity) const;
    [[nodiscard]] bool was_idle(Activity activity, const Sample& before, const Sample& after) const;
    void answer();
    void end_wave(std::uint64_t sum);

    Engine& engine_;
    AsyncBarrier& async_barrier_;
    TeamDispatcher& team_dispatcher_;
    MailboxTable& mailbox_table_;
    TaskPool& tasks_;
    const void* const first_thread_ = thread_identity();
    std::mutex answering_;  // guards the next two; taken before the roll call's lock
    std::uint64_t waves_ = 0;
    bool is_stopped_ = false;
    std::atomic<bool> has_answered_ = false;  // the wave that is open
    std::atomic<bool> has_worked_ = true;     // since the last answer
    std::atomic<bool> is_job_idle_ = false;
    std::atomic<bool> may_give_up_ = false;
    std::atomic<int> blocked_waves_ = 0;  // in a row
    std::atomic<Clock::time_point> last_seen_blocked_{};
    std::atomic<Clock::time_point> last_wave_ended_{};
};

}  // namespace tenon::base
