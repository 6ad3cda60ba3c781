#pragma once

#include "base/coll/async_barrier.hpp"
#include "base/coll/team_dispatcher.hpp"
#include "base/health/cpu_times.hpp"
#include "base/mailbox/mailbox_table.hpp"
#include "base/tasks/task_pool.hpp"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>

namespace tenon::base {

/// Detects that all ranks of the job are waiting, with nothing in flight. A rank that is shutting down needs to know
/// that, because the others may be waiting for something that it will never send. So does a rank that holds a
/// sender back (see p2p/two_sided.hpp).
///
/// It works in waves (Mattern, Distributed Computing 2, 1987). Each wave is one AsyncBarrier of the world team:
///
///     up the tree     from each rank, once it has been idle for half a second: has it worked since the last wave?
///     down the tree   from rank 0, once all have joined the wave: how many ranks have worked
///
/// The job is idle if none has. A busy rank does not join, so a job in which all ranks work sends nothing.
///
/// A rank counts as idle while any one of its threads waits or only polls, though another thread may be reading a file.
/// It counts as blocked, which is stronger evidence, if the thread that made its Runtime is in a wait.
class IdleDetector final : public IdleObserver {
public:
    /// Must be called on the thread that makes the Runtime.
    IdleDetector(Engine& engine, AsyncBarrier& of_world, TeamDispatcher& team_dispatcher, MailboxTable& mailbox_table,
                 Rendezvous& rendezvous, TwoSided& two_sided, TaskPool& tasks);

    void check(Activity activity) override;

    /// Whether the last wave found the job idle, and this rank has done nothing since.
    [[nodiscard]] bool is_job_idle() const { return is_job_idle_; }

    /// While this is set, the job fails once all ranks have been blocked for about ten seconds.
    void set_may_give_up(bool may_give_up) { may_give_up_ = may_give_up; }

    /// Records that this rank has worked, so that the waves so far no longer count.
    void restart();

    /// After this call, the rank joins no more waves.
    void stop();

private:
    using Clock = std::chrono::steady_clock;

    /// The counters that one thread has read at one time.
    struct Sample {
        Clock::time_point time;
        CpuTimes cpu;
        std::uint64_t polls;
        std::uint64_t loop_polls;
        std::uint64_t work;  // a hash that changes with anything that the rank does in Tenon
    };

    [[nodiscard]] Sample take_sample(Activity activity) const;
    [[nodiscard]] bool was_idle(Activity activity, const Sample& before, const Sample& after) const;
    void join_wave();
    void end_wave(std::uint64_t sum);

    Engine& engine_;
    AsyncBarrier& async_barrier_;
    TeamDispatcher& team_dispatcher_;
    MailboxTable& mailbox_table_;
    Rendezvous& rendezvous_;
    TwoSided& two_sided_;
    TaskPool& tasks_;
    const void* const first_thread_ = thread_identity();
    std::mutex wave_mutex_;  // guards the next two members; the AsyncBarrier's lock is taken under it
    std::uint64_t waves_ = 0;
    bool is_stopped_ = false;
    std::atomic<bool> has_joined_wave_ = false;  // the wave that is open
    std::atomic<bool> has_worked_ = true;        // since this rank last joined a wave
    std::atomic<bool> is_job_idle_ = false;
    std::atomic<bool> may_give_up_ = false;
    std::atomic<int> blocked_waves_ = 0;  // consecutive idle waves in which all ranks were blocked
    std::atomic<Clock::time_point> last_seen_blocked_{};
    std::atomic<Clock::time_point> last_wave_ended_{};
};

}  // namespace tenon::base
