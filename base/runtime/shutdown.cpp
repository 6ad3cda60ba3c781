// The shutdown of a job. Each rank goes through these steps:
//
//     1. Finish its own tasks, collectives and RPCs, and cancel the receives that nothing waits for.
//     2. Wait for all ranks in an asynchronous barrier, which also checks that they made the same collective calls.
//     3. Learn in a second barrier whether any rank's shutdown is running in the background, and whether all ranks can
//        still make calls on the world team.
//     4. Close the world team, write the reports, and wait until no packet is in flight.
//     5. Close its parts.
//
// After a failure, a rank goes straight to step 5.
#include "base/runtime/job.hpp"

#include "base/bootstrap/exit_watch.hpp"
#include "base/runtime/deferred_shutdown.hpp"
#include "base/runtime/record_folder.hpp"
#include "base/runtime/run_record.hpp"
#include "base/runtime/usage.hpp"
#include "base/tasks/pool_reference.hpp"
#include "utils/log.hpp"
#include "utils/override.hpp"

#include <tenon/error.hpp>

#include <cstdlib>
#include <thread>

namespace tenon::base {
namespace {

constexpr std::chrono::milliseconds task_shutdown_timeout{100};
constexpr std::chrono::seconds disconnect_timeout{2};
constexpr std::chrono::milliseconds time_for_last_packets{200};

// The barrier of step 2 adds up one word from each rank. The high bits carry the rank's checksum of its collective
// calls, and these low bits count the ranks that have no valid checksum.
constexpr int no_checksum_bits = 24;

// Whether this rank must exit with a failure even if its program catches PeerFailed. That is so when the cause shows
// that the ranks disagreed on a collective. The rank that merely left early keeps its own exit status, so that the
// launcher gives the other ranks time to report what they were waiting in.
bool forbids_success(const NodeControlBlock::Failure& failure, int rank) {
    const bool has_left =
        failure.cause == NodeControlBlock::Cause::left_early || failure.cause == NodeControlBlock::Cause::dropped_team;
    return failure.cause == NodeControlBlock::Cause::gave_up || (has_left && failure.rank != rank);
}

}  // namespace

void Job::shut_down(Departure departure) noexcept {
    // A child of fork() has none of the job's threads or shared memory, and it shares its parent's connection to the
    // launcher. So it must not close anything.
    if (is_forked()) {
        leaked_self_ = weak_from_this().lock();
        return;
    }
    if (departure_ != Departure::none) return;
    departure_ = departure;
    // A task that has called exit() is not suspended, so that the thread which waits for it stays out of the way.
    const utils::Override in_place(this_thread.carrier, nullptr);
    bool is_deferred = false;
    attempt([&] {
        // MPI_Finalize waits for the other ranks, whatever has led this one to call it.
        if (host_ == nullptr && std::uncaught_exceptions() > exceptions_at_start_)
            return control_block_->raise(proc_info().rank, NodeControlBlock::Cause::unwound);
        if (host_ == nullptr && is_exiting_with_failure())
            return control_block_->raise(proc_info().rank, NodeControlBlock::Cause::exited);
        if (engine_->has_thrown_failure()) return;
        const bool leaves_now = departure == Departure::at_own_pace && proc_info().size > 1;
        if (leaves_now) {
            engine_->expect_late_peers();
        } else {
            finish_own_work();
            announce_arrival();
            if (wait_for_arrivals()) return shut_down_collectively(false);
        }
        continue_in_background();
        is_deferred = true;
    });
    if (!is_deferred) close_parts();
}

void Job::attempt(const std::function<void()>& steps) noexcept {
    try {
        steps();
    } catch (const Stalled& stall) {
        abort(EXIT_FAILURE, stall.what());  // a destructor cannot throw, and the job must not appear to succeed
    } catch (const std::exception& error) {
        control_block_->raise(proc_info().rank, NodeControlBlock::Cause::unwound);
        const NodeControlBlock::Failure first = control_block_->failure().value();
        if (first.cause != NodeControlBlock::Cause::exited || first.rank != proc_info().rank)
            utils::report(error.what());
    }
}

// A task may start communication, and a completion may queue a task, so `has_ended` tests both twice. If exit() was
// called from a task, that task never ends, so nothing is waited for.
//
// This work may use the program's objects, so it cannot continue in the background. If all ranks are blocked, the
// IdleDetector abandons the work and fails the job.
void Job::finish_own_work() {
    is_inside_task_ = tasks_->runs_caller();
    const auto is_quiet = [this] {
        return !team_dispatcher_->may_resume_program() && !two_sided_->may_resume_program() && rpc_engine_->is_idle();
    };
    const auto has_ended = [&] {
        return is_inside_task_ || (is_quiet() && tasks_->is_idle() && is_quiet() && tasks_->is_idle());
    };
    if (host_ == nullptr) idle_detector_->restart();
    idle_detector_->set_may_give_up(!is_exiting());
    engine_->wait({Activity::shutdown}, has_ended);
    rpc_engine_->remove_all();
    engine_->wait({Activity::shutdown}, has_ended);
    mailbox_table_->close_all();
    two_sided_->receiver().close(
        std::make_exception_ptr(Cancelled("the receive was cancelled, because the Runtime is ending")));
    two_sided_->receiver().drop_messages();
    two_sided_->sender().end();
    team_dispatcher_->begin_shutdown();
    engine_->wait({Activity::shutdown}, [&] {
        return is_inside_task_ || (!team_dispatcher_->has_futures() && !two_sided_->receiver().is_fetching());
    });
    idle_detector_->set_may_give_up(false);
    team_dispatcher_->set_leaving(true);
}

// A rank that exits from inside a task may have calls that it has not started, so it contributes no checksum.
void Job::announce_arrival() {
    const std::uint64_t word = is_inside_task_ ? 1 : team_dispatcher_->digests().checksum << no_checksum_bits;
    world_->async_barrier().arrive_and_sum(AsyncBarrier::first_of_shutdown, word, [this](std::uint64_t sum) {
        do_calls_differ_ = sum != 0 && sum % (std::uint64_t{1} << no_checksum_bits) == 0;
        all_have_arrived_ = true;
    });
}

// Returns true once all ranks have arrived. Returns false if the whole job is idle instead, and this rank's exit status
// is not known yet. A guest always waits, since its MPI ends when it returns.
bool Job::wait_for_arrivals() {
    if (host_ != nullptr) {
        engine_->wait({Activity::shutdown}, [this] { return all_have_arrived_.load(); });
        return true;
    }
    idle_detector_->restart();
    engine_->wait({Activity::shutdown},
                  [this] { return all_have_arrived_ || (idle_detector_->is_job_idle() && !is_exiting()); });
    return all_have_arrived_;
}

// The other ranks may not be deadlocked, but only waiting for a timer or a file. So this rank keeps serving them on a
// background thread, which completes the shutdown when they arrive.
void Job::continue_in_background() {
    const auto finish = [this] {
        attempt([this] {
            if (departure_ == Departure::at_own_pace) {
                finish_own_work();
                announce_arrival();
            }
            engine_->wait({Activity::shutdown}, [this] { return all_have_arrived_.load(); });
            shut_down_collectively(true);
        });
        close_parts();
    };
    defer_shutdown(finish, [job = shared_from_this()] {
        job->control_block_->raise(job->proc_info().rank, NodeControlBlock::Cause::exited);
    });
}

void Job::shut_down_collectively(bool is_deferred) {
    idle_detector_->stop();
    // The usage summary and the run record make collective calls. A rank that is marked as leaving would mistake them
    // for calls of a program that is still running, so the mark is cleared until they are done.
    const bool summarises = is_metered() && !do_calls_differ_;
    const bool sums_calls = recorders_ != nullptr && !do_calls_differ_;
    team_dispatcher_->set_leaving(!summarises && !sums_calls);
    const RankStates ranks = exchange_states(is_deferred);
    // If a rank's shutdown is in the background, its program may be in a fence of its own at the launcher, as in
    // MPI_Finalize. Tenon must not start another fence then.
    const bool may_use_barrier = !ranks.is_any_deferred && (host_ != nullptr || bootstrap_->has_barrier_at_shutdown());
    std::optional<RecordedCalls> calls;
    if (sums_calls && ranks.can_all_call) calls = sum_recorded_calls(*world_, *recorders_, *control_block_);
    if (summarises) {
        summarise_usage(*world_,
                        {*configuration_, team_settings_->configurations(), selections_, selection_log_, *endpoints_,
                         *tasks_, start_time_, host_},
                        path_in("usage_file"));
    }
    team_dispatcher_->set_leaving(true);
    if (do_calls_differ_) {
        fail_at_exit();
        if (proc_info().rank == 0) {
            utils::report(
                "the job will fail, because the ranks disagree on a collective call, or one has failed, and not all "
                "have had the error. With coll_check = true, that very call throws on all.");
        }
    }
    engine_->wait({Activity::shutdown}, [this] {
        return !mailbox_table_->has_backlog() && !two_sided_->sender().has_queued() && !rendezvous_->is_busy();
    });
    memory_->flush_transports();

    if (progress_thread_ && !may_use_barrier) expect_disconnects();
    world_->coll_queue().close([this] { all_are_leaving_ = true; });
    engine_->wait({Activity::shutdown}, [this] { return all_are_leaving_ && !world_->async_barrier().has_unsent(); });
    while (engine_->poll_messages()) {  // reports any message that the program did not drain
    }
    if (trace_file_) trace_file_->write_all();
    if (progress_thread_) wait_for_last_packets(may_use_barrier);
    two_sided_->report_unreceived(proc_info().rank);
    if (const Experiment* experiment = team_settings_->experiment()) experiment->conclude(proc_info().rank, elapsed());
    if (recorders_ && proc_info().rank == 0) {
        const RunRecord record{.ranks = proc_info().size,
                               .nodes = static_cast<int>(world_->shape().nodes),
                               .seconds = elapsed().count(),
                               .selection_log = selection_log_.record(),
                               .settings = states_of_settings(team_settings_->configuration(), selection_log_),
                               .job = facts_,
                               .team_settings = *team_settings_,
                               .is_guest = host_ != nullptr,
                               .calls = std::move(calls)};
        leave_in_record_folder(path_in("usage_receipt_directory"), json_of(record),
                               parameters().at("usage_receipt_directory").origin.source);
    }
}

// The barrier of step 3. A rank that exits from inside a task or a handler may be in the middle of a call, and a world
// team whose last call has failed may not recover. Another call could then fail a job that would have succeeded.
Job::RankStates Job::exchange_states(bool is_deferred) {
    constexpr std::int64_t cannot_call = std::int64_t{1} << 32;
    const bool can_call = recorders_ && !is_inside_task_ && !this_thread.in_handler && world_->coll_queue().is_ready();
    // The result is on the heap, because the callback may still run after the wait has thrown.
    const auto states = std::make_shared<std::atomic<std::int64_t>>(-1);
    world_->async_barrier().arrive_and_sum(AsyncBarrier::first_of_shutdown + 1,
                                           (is_deferred ? 1U : 0U) + (can_call ? 0 : std::uint64_t{cannot_call}),
                                           [states](std::uint64_t sum) { *states = static_cast<std::int64_t>(sum); });
    engine_->wait({Activity::shutdown}, [&] { return *states >= 0; });
    return {.is_any_deferred = *states % cannot_call != 0, .can_all_call = *states < cannot_call};
}

void Job::expect_disconnects() {
    progress_thread_->expect_disconnects();
    services_->expect_disconnects();
}

// Closing a connection may discard packets that are not delivered yet, and no acknowledgement can confirm the last
// packet. So the ranks wait in a barrier at the launcher, while their progress threads keep running. If that barrier is
// not available, each rank sleeps for a fixed time instead.
void Job::wait_for_last_packets(bool may_use_barrier) {
    if (may_use_barrier) memory_->flush_all_transports();  // so that no connection is still being set up
    expect_disconnects();
    if (!may_use_barrier) engine_->wait({Activity::shutdown}, [this] { return !am_dispatcher_->has_queued(); });
    engine_->handoff().note_sleep();
    if (!may_use_barrier) return std::this_thread::sleep_for(time_for_last_packets);
    bootstrap_->barrier([this] { engine_->check_for_failure_in(Activity::shutdown); });
}

void Job::close_parts() noexcept {
    if (const std::optional<NodeControlBlock::Failure> failure = control_block_->failure()) {
        bootstrap_->blame(failure->cause == NodeControlBlock::Cause::stalled ? stalled_job : failure->rank);
        if (departure_ == Departure::together && forbids_success(*failure, proc_info().rank)) fail_at_exit();
    }
    bool tasks_have_ended = false;
    try {
        team_dispatcher_->fail(
            std::make_exception_ptr(Cancelled("the collective was cancelled, because the Runtime is ending")));
        rpc_engine_->fail(std::make_exception_ptr(Cancelled("the call was cancelled, because the Runtime is ending")));
        two_sided_->fail(
            std::make_exception_ptr(Cancelled("the send or receive was cancelled, because the Runtime is ending")));
        tasks_have_ended = tasks_->shut_down(task_shutdown_timeout);
        if (tasks_have_ended) rpc_engine_->remove_all();
        if (tasks_have_ended) mailbox_table_->close_all();
    } catch (const std::exception& error) {
        utils::report(error.what());
    }
    if (trace_file_) trace_file_->write_own();
    tasks_->unobserved_errors().close();
    if (!PoolReference::close(*tasks_, task_shutdown_timeout)) leaked_self_ = weak_from_this().lock();
    failure_detector_->stop();
    if (progress_thread_) progress_thread_->stop();
    engine_->close();
    engine_->halt_transports();
    control_block_->announce_gone();
    if (tasks_have_ended) {
        bootstrap_->finish();
    } else {
        leaked_self_ = weak_from_this().lock();
    }
    // When a client disconnects, a PMIx server fails any fence that is in progress, even one that belongs to the next
    // Runtime or program. So no rank of the host goes on until all have disconnected.
    host_barrier_.arrive_and_wait(disconnect_timeout, [this] { return control_block_->has_failure(); });
    control_block_->finalize_barrier(disconnect_timeout);
}

}  // namespace tenon::base
