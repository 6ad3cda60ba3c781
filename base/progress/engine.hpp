#pragma once

#include "base/bootstrap/mpi_progress.hpp"
#include "base/node/node_control_block.hpp"
#include "base/progress/hooks.hpp"
#include "base/progress/progress_handoff.hpp"
#include "base/progress/thread_state.hpp"
#include "base/progress/ticker.hpp"
#include "base/progress/trace.hpp"
#include "base/progress/waiter.hpp"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

namespace tenon::base {

/// The one waiter. What waits in a loop of its own instead must call `check_for_failure_in`.
class Engine {
public:
    Engine(NodeControlBlock& control_block, int rank, WaitPolicy policy, std::chrono::nanoseconds tick_period);

    void attach(MessageProgress& messages) { messages_ = &messages; }
    void attach(CollectiveProgress& collectives) { collectives_ = &collectives; }
    void attach(WriteProgress& writes) { writes_ = &writes; }
    void attach(TaskProgress& tasks) { tasks_ = &tasks; }
    void attach(CallProgress& calls) { calls_ = &calls; }
    void attach(StallObserver& stall_observer) { stall_observer_ = &stall_observer; }
    void attach(IdleObserver& observer) { idle_observer_ = &observer; }
    void attach(Trace& trace) { trace_ = &trace; }

    /// Null unless the job is traced.
    [[nodiscard]] Trace* trace() const noexcept { return trace_; }

    /// Returns once `done()`. Throws PeerFailed or Stalled if the job fails first.
    template <class Done>
    void wait(const Wait& what, Done done) {
        if (done()) return;
        Waiting waiting(*this, what);
        do {
            waiting.step();
        } while (!done());
    }

    /// For a program that loops by itself. It notices failures, and gives way when ranks outnumber CPUs.
    bool poll();

    /// Runs handlers, and no task.
    void poll_messages() {
        communicate();
        handoff_.note_leaving();
    }

    /// As `poll`, but it runs neither, and a failure goes to the collectives instead of the caller.
    void poll_collectives();

    /// The same for remote calls. Since the answer may depend on it, it runs tasks while calls to this rank are open.
    void poll_answers();

    [[nodiscard]] NodeControlBlock& control_block() const noexcept { return control_block_; }

    /// False when ranks outnumber CPUs.
    [[nodiscard]] bool may_spin() const noexcept { return policy_.spin.count() > 0; }

    /// After making true what one of this rank's threads may be waiting for.
    void wake() const noexcept { control_block_.doorbell().ring(); }

    [[nodiscard]] ProgressHandoff& handoff() noexcept { return handoff_; }
    void ship_writes() {
        if (writes_ != nullptr) writes_->flush_batches();
    }

    /// Counts the calls that should go on at full speed while the program computes.
    void count_background_work(int change) noexcept { background_work_.fetch_add(change, std::memory_order_relaxed); }

    /// Whether a wait that has just begun may spend some microseconds on `look_at_network` alone.
    [[nodiscard]] bool may_dwell_on_network() const noexcept {
        return handoff_.is_open() && may_spin() && !has_background_work() && !has_failure();
    }

    /// Sends off this thread's batches, as the first poll of a wait would.
    void end_streams() noexcept { messages_->end_streams(); }

    /// Takes a packet in, and runs nothing. The last look must be followed by the attendance's `note_leaving`.
    void look_at_network(MessageProgress::Interceptor interceptor) {
        handoff_.note_poll();
        messages_->receive_one(interceptor);
    }

    /// For a thread of Tenon's own. Returns false if it has moved nothing.
    bool collect_in_background();

    void request_tick() { ticker_.request(); }

    /// Throws UsageError inside a handler, or after the shutdown.
    void require_may_block(const char* call) const {
        if (this_thread.in_handler || is_closed()) [[unlikely]]
            refuse(call);
    }
    void require_open(const char* call) const {
        if (is_closed()) [[unlikely]]
            refuse(call);
    }

    /// Keeps the first exception of a handler for `thread`, or for any thread if that is null.
    void defer(const std::exception_ptr& error, const void* thread);

    /// The API's calls end with it. A task that merely runs on that thread is not the one to tell.
    void rethrow_deferred() {
        if (has_deferred_.load(std::memory_order_relaxed) && this_thread.depth == 0) [[unlikely]]
            rethrow_deferred_now();
    }

    /// For a wait that may never end, now that a handler has failed.
    void rethrow_deferred_even_in_task() {
        if (has_deferred_.load(std::memory_order_relaxed)) [[unlikely]]
            rethrow_deferred_now();
    }

    /// For an error that leaves work undone, and has no caller to go to.
    void fail_job(const char* source, const std::exception_ptr& error) noexcept;

    /// Fails the job, through this rank's fault.
    void raise(NodeControlBlock::Cause cause) noexcept { control_block_.raise(rank_, cause); }

    /// After a failure, and before the program hears of it: it may then free the buffers of its unfinished calls.
    void halt_transports() noexcept { messages_->halt(); }

    [[nodiscard]] bool has_failure() const noexcept { return control_block_.has_failure(); }

    /// Throws as a wait does. For one that has a loop of its own.
    void check_for_failure_in(Activity activity) {
        look_for_dead_ranks();
        throw_if_failed({activity});
    }

    /// Whether the program has been told.
    [[nodiscard]] bool has_thrown_failure() const noexcept { return has_thrown_failure_; }

    /// Ends the ticker and all waits, and reports the exceptions that are still deferred.
    void close();
    [[nodiscard]] bool is_closed() const noexcept { return closed_.load(std::memory_order_relaxed); }

private:
    class Waiting {
    public:
        Waiting(Engine& engine, const Wait& what) noexcept
            : engine_(engine),
              what_(what),
              waiter_(engine.control_block_.doorbell(), engine.policy_),
              span_(engine.trace_, Trace::Category::wait, engine.trace_ == nullptr ? nullptr : name_of(what.activity)) {
            ++(what.activity == Activity::transfer ? this_thread.transfers : this_thread.steps);
        }
        Waiting(const Waiting&) = delete;
        Waiting& operator=(const Waiting&) = delete;
        ~Waiting() {
            engine_.handoff_.note_leaving();
            if (engine_.has_background_work()) [[unlikely]]
                engine_.handoff_.note_sleep();
            if (long_wait_) [[unlikely]]
                end_vigil();
        }

        void step() {
            if (spins_left_ > 0) {
                --spins_left_;
                waiter_.count_spins(1);
                return;
            }
            if (engine_.has_failure()) [[unlikely]]
                engine_.throw_if_failed(what_);
            if (engine_.calls_->is_overloaded() && help(false)) [[unlikely]]
                return;
            const unsigned looks = waiter_.spinning() ? looks_for_a_message() : 1;
            const bool has_received = engine_.look_for_messages(looks);
            const bool has_advanced = engine_.advance_collectives();
            if (!has_received && !has_advanced) {
                help_or_pause(looks);
                return;
            }
            is_serving_ = !has_advanced;
            waiter_.restart();
            if (++busy_polls_ % 64 == 0) [[unlikely]]
                attend_to_the_rest();
        }

    private:
        /// A wait dwells on the transports if a message is likely to end it, or if it has been serving the network.
        [[nodiscard]] unsigned looks_for_a_message() const {
            if (what_.activity == Activity::condition || what_.activity == Activity::transfer)
                return engine_.collectives_->is_busy() ? 1 : 32;
            return engine_.handoff_.is_open() && is_serving_ ? 8 : 1;
        }

        bool help(bool is_starved);
        void help_or_pause(unsigned looks);
        void attend_to_the_rest();
        std::chrono::nanoseconds poll_mpi();
        void keep_vigil();
        void end_vigil() noexcept;

        Engine& engine_;
        Wait what_;
        Waiter waiter_;
        Trace::Span span_;
        unsigned spins_left_ = 0;
        unsigned busy_polls_ = 0;
        bool is_serving_ = false;  // the last that has moved was no collective
        unsigned traffic_seen_ = engine_.handoff_.traffic();
        unsigned idle_polls_ = 0;
        std::optional<LongWait> long_wait_;
    };

    bool look_for_messages(unsigned looks) {
        handoff_.note_poll();
        return messages_->poll(looks);
    }
    bool advance_collectives() { return collectives_->is_busy() && collectives_->advance(true); }
    bool communicate() {
        const bool has_received = look_for_messages(1);
        return advance_collectives() || has_received;
    }

    [[nodiscard]] bool has_background_work() const noexcept {
        return background_work_.load(std::memory_order_relaxed) != 0;
    }

    bool run_task_in_poll();
    void attend_to_loop();
    void look_for_failures();
    void look_for_dead_ranks();

    /// Null until the failed rank has had its grace. All collectives and remote calls end with it.
    std::exception_ptr pass_on_failure(const Wait& what);
    void throw_if_failed(const Wait& what);
    [[noreturn]] void refuse(const char* call) const;
    void rethrow_deferred_now();
    Ticker::Need tick() noexcept;
    Ticker::Need tick_collectives();

    NodeControlBlock& control_block_;
    int rank_;
    WaitPolicy policy_;
    MessageProgress* messages_ = nullptr;
    CollectiveProgress* collectives_ = nullptr;
    WriteProgress* writes_ = nullptr;
    TaskProgress* tasks_ = nullptr;
    CallProgress* calls_ = nullptr;
    StallObserver* stall_observer_ = nullptr;
    IdleObserver* idle_observer_ = nullptr;
    Trace* trace_ = nullptr;
    std::atomic<int> background_work_ = 0;
    std::atomic<bool> closed_ = false;
    std::atomic<bool> has_thrown_failure_ = false;
    std::atomic<std::chrono::steady_clock::time_point> next_look_{};
    std::atomic<bool> has_deferred_ = false;
    std::mutex errors_mutex_;
    std::map<const void*, std::exception_ptr> errors_;              // by thread
    const std::unique_ptr<MpiProgress> mpi_ = MpiProgress::find();  // null in a process without MPI
    ProgressHandoff handoff_;
    Ticker ticker_;
};

}  // namespace tenon::base
