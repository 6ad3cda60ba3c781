#pragma once

#include "base/bootstrap/host_mpi.hpp"
#include "base/bootstrap/mpi_progress.hpp"
#include "base/node/node_control_block.hpp"
#include "base/progress/hooks.hpp"
#include "base/progress/progress_handoff.hpp"
#include "base/progress/thread_state.hpp"
#include "base/progress/ticker.hpp"
#include "base/progress/trace.hpp"
#include "base/progress/waiter.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string_view>

namespace tenon::base {

/// The progress engine. The library's blocking calls wait in `wait`, which polls the transports, runs mailbox handlers,
/// advances collectives and runs tasks until the caller's condition holds. A wait that finds no work spins, then
/// yields, then sleeps (see Waiter). The engine reaches the layers above it through the interfaces of hooks.hpp.
///
/// Any thread may wait or poll. Code that blocks in a loop of its own must call `check_for_failure_in` there.
class Engine {
public:
    Engine(NodeControlBlock& control_block, int rank, WaitPolicy policy, std::chrono::nanoseconds tick_period);

    /// Each part attaches itself during startup.
    void attach(MessageProgress& messages) { messages_ = &messages; }
    void attach(CollectiveProgress& collectives) { collectives_ = &collectives; }
    void attach(TaskProgress& tasks) { tasks_ = &tasks; }
    void attach(CallProgress& calls) { calls_ = &calls; }
    void attach(StallObserver& stall_observer) { stall_observer_ = &stall_observer; }
    void attach(IdleObserver& observer) { idle_observer_ = &observer; }
    void attach(Trace& trace) { trace_ = &trace; }

    /// Makes this the engine of a guest, once all parts are attached. Its waits then poll that MPI all the time. While
    /// the program is outside Tenon, the ticker answers other ranks' packets, within a second.
    void attach(HostMpi& host) {
        host_ = &host;
        expect_late_peers();  // in MPI_Finalize
        // A guest's other waits never sleep. But a rank that has ended must leave its core to those that still work.
        shutdown_policy_.yield = std::min<std::chrono::nanoseconds>(policy_.yield, std::chrono::milliseconds(1));
        request_tick();
    }

    /// Null unless the job is traced.
    [[nodiscard]] Trace* trace() const noexcept { return trace_; }

    /// Returns once `done()`. Throws PeerFailed or Stalled if the job fails first. A task on a fiber is suspended
    /// meanwhile, if the wait runs tasks.
    template <class Done>
    void wait(const Wait& what, Done done) {
        if (done()) return;
        if (what.runs_tasks() && (is_in_task() || what.key != nullptr)) [[unlikely]] {
            const Done copy = done;
            return tasks_->wait(what, Condition(copy));
        }
        wait_in_place(what, done);
    }

    /// The same, without leaving the caller's stack. It first tests `done` after one step.
    template <class Done>
    void wait_in_place(const Wait& what, Done done) {
        const Done copy = done;  // so that the address of `done` does not escape, and its captures stay in registers
        Waiting waiting(*this, what, Condition(copy));
        do {
            waiting.step();
        } while (!done());
    }

    /// Makes progress once, for a program that polls in a loop of its own. Throws if the job has failed, and yields the
    /// CPU if there was no work and ranks outnumber CPUs. Returns false if there was no work.
    bool poll();

    /// Makes progress once. Runs mailbox handlers, but no tasks. Returns false if there was no work.
    bool poll_messages() {
        const bool moved = communicate();
        handoff_.note_leaving();
        return moved;
    }

    /// Makes progress for a collective's future. Runs neither mailbox handlers nor tasks. A failure of the job ends the
    /// unfinished collectives, and is not thrown to the caller.
    void poll_collectives();

    /// Makes progress for an RPC's future. Runs tasks only while RPCs from other ranks are unfinished here, because the
    /// reply may depend on those. A failure of the job ends the pending RPCs, and is not thrown to the caller.
    void poll_replies();

    /// Makes progress for the future of a send or a receive. Runs neither mailbox handlers nor tasks. A failure of the
    /// job ends the unfinished requests, and is not thrown to the caller.
    void poll_requests();

    /// As `poll`, but a failure of the job is not thrown.
    void poll_all() {
        poll_messages();
        run_task_in_poll();
    }

    /// Makes progress for a loop that reads this rank's own symmetric memory. Runs none of the program's code. Returns
    /// false if there was no work.
    bool poll_packets() {
        handoff_.note_poll();
        const bool moved = messages_->receive_packets();
        handoff_.note_leaving();
        return moved;
    }

    [[nodiscard]] NodeControlBlock& control_block() const noexcept { return control_block_; }

    /// False when ranks outnumber CPUs.
    [[nodiscard]] bool may_spin() const noexcept { return policy_.spin.count() > 0; }

    /// Wakes this rank's sleeping waits. Call it after making true a condition that a thread may be waiting for.
    void wake() const noexcept { control_block_.doorbell().ring(); }

    [[nodiscard]] ProgressHandoff& handoff() noexcept { return handoff_; }

    /// Counts the calls that the progress thread should advance at full speed while the program computes.
    void count_background_work(int change) noexcept { background_work_.fetch_add(change, std::memory_order_relaxed); }

    /// Whether a wait that has just begun may spin on `poll_network` for some microseconds, and put off other work.
    [[nodiscard]] bool may_spin_on_network() const noexcept {
        return handoff_.is_open() && may_spin() && !has_background_work() && !has_failure();
    }

    /// Flushes this thread's aggregation buffers, as the first poll of a wait would.
    void end_streams() noexcept { messages_->end_streams(); }

    /// Receives at most one packet, and runs no handler. After the last such call, call `handoff().note_leaving()`.
    void poll_network(MessageProgress::Interceptor interceptor) {
        handoff_.note_poll();
        messages_->receive_one(interceptor);
    }

    /// For a paused send, whose receiver may itself be paused until this rank has run its RPCs.
    [[nodiscard]] bool holds_up_callers() const noexcept { return calls_->holds_up_callers(); }
    void serve_calls_elsewhere() {
        handoff_.note_leaving();
        if (!tasks_->serve_calls_elsewhere()) calls_->note_standstill();
    }

    /// See TaskProgress and MessageProgress.
    [[nodiscard]] bool holds_up_handlers() const { return tasks_->holds_up_handlers(); }
    [[nodiscard]] bool has_tasks() const { return tasks_->has_tasks(); }
    [[nodiscard]] std::string shortage_of_stacks() const { return tasks_->shortage_of_stacks(); }
    void let_handlers_run() { tasks_->let_handlers_run(); }
    [[nodiscard]] bool has_messages_for(const void* thread) const { return messages_->has_messages_for(thread); }

    /// Makes progress on the progress thread, without running the program's code. Returns false if there was no work.
    bool progress_in_background();

    /// Asks the ticker thread for a tick, which flushes aggregation buffers and retries queued sends. If that thread
    /// cannot start, the job fails: a message might never leave, and the caller is in no state to take an exception.
    void request_tick() {
        try {
            ticker_.request();
        } catch (const std::runtime_error& error) {
            raise(NodeControlBlock::Cause::limit, error.what());
        }
    }

    /// Throws UsageError inside a mailbox handler, or after the shutdown. `call` names the API call for the message.
    void require_may_block(const char* call) const {
        if (this_thread.in_handler || is_closed()) [[unlikely]]
            throw_not_allowed(call);
    }
    void require_open(const char* call) const {
        if (is_closed()) [[unlikely]]
            throw_not_allowed(call);
    }

    /// Keeps a handler's exception, to be rethrown on `thread`, or on any thread if that is null. If one is already
    /// kept for that thread, the new one is dropped.
    void defer(const std::exception_ptr& error, const void* thread);

    /// Rethrows an exception that `defer` has kept. API calls end with this. It does nothing inside a task, because the
    /// exception is meant for the thread's own code and not for a task that happens to run there.
    void rethrow_deferred() {
        if (has_deferred_.load(std::memory_order_relaxed) && !is_in_task()) [[unlikely]]
            rethrow_deferred_now();
    }

    /// The same, for a wait whose condition might never come true after a handler has failed.
    void rethrow_deferred_even_in_task() {
        if (has_deferred_.load(std::memory_order_relaxed)) [[unlikely]]
            rethrow_deferred_now();
    }

    /// Prints the error and fails the job. For an error that leaves work undone and has no caller to be thrown to.
    void fail_job(const char* source, const std::exception_ptr& error) noexcept;

    void warn_once_on_node(NodeControlBlock::Warning warning, std::string_view text) const noexcept;

    /// Fails the job, with this rank as the cause.
    void raise(NodeControlBlock::Cause cause, std::string_view detail = {}) noexcept {
        control_block_.raise(rank_, cause, detail);
    }

    /// Fails the job for an exception of the program's, and ends this rank's unfinished calls.
    void give_up(std::string_view why);

    /// Says that the other ranks may reach the shutdown any time after this one, so that waiting for them is no stall.
    void expect_late_peers() noexcept { expects_late_peers_ = true; }

    /// Stops the transports from touching the program's memory. Call it before a failure is reported to the program,
    /// which may then free the buffers of its unfinished calls.
    void halt_transports() noexcept { messages_->halt(); }

    [[nodiscard]] bool has_failure() const noexcept { return control_block_.has_failure(); }

    /// Throws PeerFailed or Stalled if the job has failed, as `wait` does. For code that blocks in a loop of its own.
    void check_for_failure_in(Activity activity) {
        check_for_dead_ranks();
        throw_if_failed({activity});
    }
    void throw_if_failed(const Wait& what);

    /// Whether the job's failure has been passed to the program, by an exception or through its futures.
    [[nodiscard]] bool has_thrown_failure() const noexcept { return has_thrown_failure_; }

    /// Stops the ticker, makes all waits throw, and prints the exceptions that are still deferred.
    void close();
    [[nodiscard]] bool is_closed() const noexcept { return closed_.load(std::memory_order_relaxed); }

private:
    /// The state of one call of `wait`.
    class Waiting {
    public:
        Waiting(Engine& engine, const Wait& what, Condition done) noexcept
            : engine_(engine),
              what_(what),
              done_(done),
              waiter_(engine.control_block_.doorbell(),
                      what.activity == Activity::shutdown ? engine.shutdown_policy_ : engine.policy_),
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
                end_long_wait();
        }

        /// One iteration between two tests of the wait's condition.
        void step() {
            if (spins_left_ > 0) {
                --spins_left_;
                waiter_.count_spins(1);
                return;
            }
            if (engine_.has_failure()) [[unlikely]]
                throw_if_failed();
            const unsigned attempts = waiter_.spinning() ? receive_attempts() : 1;
            const bool has_received = engine_.poll_transports(attempts);
            const bool has_advanced = engine_.advance_collectives();
            if (!has_received && !has_advanced) {
                help_or_pause(attempts);
                return;
            }
            is_serving_ = !has_advanced;
            waiter_.restart();
            if (++busy_polls_ % 64 == 0) [[unlikely]]
                check_while_busy();
        }

    private:
        /// How often one step polls the transports. It polls them several times if a message is likely to end the wait,
        /// or if the wait has just been serving other ranks' requests.
        [[nodiscard]] unsigned receive_attempts() const {
            if (what_.activity == Activity::condition || what_.activity == Activity::transfer ||
                what_.envelope != nullptr)
                return engine_.collectives_->is_busy() ? 1 : 32;
            return engine_.handoff_.is_open() && is_serving_ ? 8 : 1;
        }

        void throw_if_failed();
        TaskWork help();
        void help_or_pause(unsigned attempts);
        void check_while_busy();
        void poll_host() const;
        std::chrono::nanoseconds poll_mpi();
        void check_long_wait();
        void check_monitor();
        void end_long_wait() noexcept;

        Engine& engine_;
        const Wait& what_;
        Condition done_;
        Waiter waiter_;
        Trace::Span span_;
        unsigned spins_left_ = 0;  // steps that only test the condition, before the next poll
        unsigned busy_polls_ = 0;
        bool is_serving_ = false;              // the last progress came from the transports, and not from a collective
        TaskWork task_work_ = TaskWork::none;  // what the last `help` has found
        unsigned traffic_seen_ = engine_.handoff_.traffic();
        unsigned idle_polls_ = 0;
        std::optional<LongWait> long_wait_;
    };

    bool poll_transports(unsigned attempts) {
        handoff_.note_poll();
        return messages_->poll(attempts);
    }
    bool advance_collectives() { return collectives_->is_busy() && collectives_->advance(true); }
    bool communicate() {
        const bool has_received = poll_transports(1);
        return advance_collectives() || has_received;
    }

    [[nodiscard]] bool has_background_work() const noexcept {
        return background_work_.load(std::memory_order_relaxed) != 0;
    }

    bool run_task_in_poll();
    void check_polling_loop();
    void check_for_failures();
    void check_for_dead_ranks();

    /// Once the job has failed, halts the transports, ends all collectives, requests and RPCs with the error, and
    /// returns the error for that wait. Returns null if there is no failure, or during `failure_grace`.
    std::exception_ptr propagate_failure(const Wait& what, bool gives_grace = true);
    [[noreturn]] void throw_not_allowed(const char* call) const;
    void rethrow_deferred_now();
    Ticker::Need tick() noexcept;
    Ticker::Need tick_collectives();
    Ticker::Need tick_for_guest();

    NodeControlBlock& control_block_;
    int rank_;
    WaitPolicy policy_;
    WaitPolicy shutdown_policy_ = policy_;
    MessageProgress* messages_ = nullptr;
    CollectiveProgress* collectives_ = nullptr;
    TaskProgress* tasks_ = nullptr;
    CallProgress* calls_ = nullptr;
    StallObserver* stall_observer_ = nullptr;
    IdleObserver* idle_observer_ = nullptr;
    Trace* trace_ = nullptr;
    HostMpi* host_ = nullptr;
    std::atomic<bool> has_polled_host_ = false;  // since the last tick
    std::atomic<int> background_work_ = 0;
    std::atomic<bool> closed_ = false;
    std::atomic<bool> expects_late_peers_ = false;
    std::atomic<bool> has_thrown_failure_ = false;
    std::atomic<std::chrono::steady_clock::time_point> next_dead_rank_check_{};

    // Mirrors `!errors_.empty()`, so that API calls can check without the lock.
    std::atomic<bool> has_deferred_ = false;
    std::mutex errors_mutex_;  // guards `errors_`; no other lock of the runtime is taken under it
    std::map<const void*, std::exception_ptr> errors_;              // by thread
    const std::unique_ptr<MpiProgress> mpi_ = MpiProgress::find();  // null in a process without MPI
    ProgressHandoff handoff_;
    Ticker ticker_;
};

}  // namespace tenon::base
