// The end of a job, on one rank:
//
//     1. it finishes its own tasks, collectives and remote calls
//     2. it waits until all ranks have, in a roll call that also compares the calls that they have made
//     3. the ranks close the world, write their reports, and make sure that no packet is on its way
//     4. it closes its parts, also after a failure
#include "base/runtime/job.hpp"

#include "base/bootstrap/exit_watch.hpp"
#include "base/runtime/deferred_shutdown.hpp"
#include "base/runtime/run_record.hpp"
#include "base/runtime/usage.hpp"
#include "utils/log.hpp"

#include <tenon/error.hpp>

#include <cstdlib>
#include <thread>

namespace tenon::base {
namespace {

constexpr std::chrono::milliseconds patience_with_tasks{100};
constexpr std::chrono::seconds disconnect_timeout{2};
constexpr std::chrono::milliseconds time_for_last_packets{200};

// The roll call of the arrivals adds up the ranks' checksums in the high bits, and in these counts the ranks that have
// none.
constexpr int abstention_bits = 24;

// Such a job has disagreed on a collective, whatever its ranks make of their PeerFailed. A rank that has only left
// keeps its status, so that the launcher leaves the others the time to say what they were waiting in.
bool forbids_success(const NodeControlBlock::Failure& failure, int rank) {
    const bool has_left =
        failure.cause == NodeControlBlock::Cause::left_early || failure.cause == NodeControlBlock::Cause::dropped_team;
    return failure.cause == NodeControlBlock::Cause::gave_up || (has_left && failure.rank != rank);
}

}  // namespace

void Job::shut_down() noexcept {
    // A child of fork() has none of the job's threads or shared memory, and its parent's connection to the launcher.
    if (is_forked()) {
        immortal_ = weak_from_this().lock();
        return;
    }
    bool is_deferred = false;
    attempt([&] {
        if (std::uncaught_exceptions() > exceptions_at_start_)
            return control_block_->raise(proc_info().rank, NodeControlBlock::Cause::unwound);
        if (is_exiting_with_failure()) return control_block_->raise(proc_info().rank, NodeControlBlock::Cause::exited);
        if (engine_->has_thrown_failure()) return;
        finish_own_work();
        announce_arrival();
        if (wait_for_arrivals()) return leave_together(false);
        go_on_in_background();
        is_deferred = true;
    });
    if (!is_deferred) close_parts();
}

void Job::attempt(const std::function<void()>& steps) noexcept {
    try {
        steps();
    } catch (const Stalled& stall) {
        abort(EXIT_FAILURE, stall.what());  // a destructor cannot throw it, and the job must not pass for a success
    } catch (const std::exception& error) {
        control_block_->raise(proc_info().rank, NodeControlBlock::Cause::unwound);
        const NodeControlBlock::Failure first = control_block_->failure().value();
        if (first.cause != NodeControlBlock::Cause::exited || first.rank != proc_info().rank)
            utils::report(error.what());
    }
}

// A task may start communication, and the end of that may queue a task. A task that calls exit() never ends.
//
// This work may use the program's objects, so it cannot go on in the background. If the job is blocked, it is given up.
void Job::finish_own_work() {
    const bool is_inside_task = this_thread.depth != 0;
    const auto is_quiet = [this] { return !team_dispatcher_->may_resume_program() && rpc_engine_->is_idle(); };
    const auto has_ended = [&] {
        return is_inside_task || (is_quiet() && tasks_->is_idle() && is_quiet() && tasks_->is_idle());
    };
    idle_detector_->restart();
    idle_detector_->set_may_give_up(!is_exiting());
    engine_->wait({Activity::shutdown}, has_ended);
    rpc_engine_->remove_all();
    engine_->wait({Activity::shutdown}, has_ended);
    mailbox_table_->close_all();
    team_dispatcher_->begin_shutdown();
    engine_->wait({Activity::shutdown}, [&] { return is_inside_task || !team_dispatcher_->has_futures(); });
    idle_detector_->set_may_give_up(false);
    team_dispatcher_->set_leaving(true);
}

// A rank that exits from a task may have calls that it has not begun, so its checksum means nothing.
void Job::announce_arrival() {
    const std::uint64_t word = this_thread.depth != 0 ? 1 : team_dispatcher_->digests().checksum << abstention_bits;
    world_->async_barrier().arrive_and_sum(AsyncBarrier::first_of_shutdown, word, [this](std::uint64_t sum) {
        do_calls_differ_ = sum != 0 && sum % (std::uint64_t{1} << abstention_bits) == 0;
        all_have_arrived_ = true;
    });
}

// Returns false if the job stands still instead, and the status that this rank will exit with is not known yet.
bool Job::wait_for_arrivals() {
    idle_detector_->restart();
    engine_->wait({Activity::shutdown},
                  [this] { return all_have_arrived_ || (idle_detector_->is_job_idle() && !is_exiting()); });
    return all_have_arrived_;
}

// The others may be waiting for a timer or a file after all, so this rank goes on serving them.
void Job::go_on_in_background() {
    const auto finish = [this] {
        attempt([this] {
            engine_->wait({Activity::shutdown}, [this] { return all_have_arrived_.load(); });
            leave_together(true);
        });
        close_parts();
    };
    defer_shutdown(finish, [job = shared_from_this()] {
        job->control_block_->raise(job->proc_info().rank, NodeControlBlock::Cause::exited);
    });
}

void Job::leave_together(bool is_deferred) {
    idle_detector_->stop();
    // The summary makes collective calls, which a rank that is leaving would take for those of a program that goes on.
    const bool summarises = is_metered() && !do_calls_differ_;
    team_dispatcher_->set_leaving(!summarises);
    // A program that has gone on may be in a fence of the launcher's itself, as in MPI_Finalize.
    const bool may_meet = !is_any_deferred(is_deferred) && bootstrap_->has_barrier_at_shutdown();
    if (summarises) {
        summarise_usage(*world_,
                        {*configuration_, experiment_.get(), selections_, selection_log_, *endpoints_, *tasks_, birth_},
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
    engine_->wait({Activity::shutdown}, [this] { return !mailbox_table_->has_backlog(); });
    memory_->flush_transports();

    if (progress_thread_ && !may_meet) expect_disconnects();
    world_->coll_queue().close([this] { all_are_leaving_ = true; });
    engine_->wait({Activity::shutdown}, [this] { return all_are_leaving_ && !world_->async_barrier().owes_news(); });
    while (mailbox_table_->poll(1)) {  // so that a message which nobody drained is reported
    }
    if (trace_file_) trace_file_->write_all();
    if (progress_thread_) wait_for_last_packets(may_meet);
    if (experiment_) experiment_->conclude(age());
    if (const std::filesystem::path folder = path_in("usage_receipt_directory");
        proc_info().rank == 0 && !folder.empty()) {
        write_run_record({proc_info().size, static_cast<int>(world_->shape().nodes), age().count(),
                          selection_log_.record(), states_of_settings(*configuration_, selection_log_)},
                         folder);
    }
}

// The second roll call. Returns whether any rank's shutdown is going on in the background.
bool Job::is_any_deferred(bool is_deferred) {
    const auto deferred = std::make_shared<std::atomic<std::int64_t>>(-1);  // the answer may outlive a wait that fails
    world_->async_barrier().arrive_and_sum(
        AsyncBarrier::first_of_shutdown + 1, is_deferred ? 1 : 0,
        [deferred](std::uint64_t sum) { *deferred = static_cast<std::int64_t>(sum); });
    engine_->wait({Activity::shutdown}, [&] { return *deferred >= 0; });
    return *deferred > 0;
}

void Job::expect_disconnects() {
    progress_thread_->expect_disconnects();
    services_->expect_disconnects();
}

// A connection that closes may take along what it has not delivered, and no packet can confirm the last one. So the
// ranks meet at the launcher, while their sentries go on. Where they cannot, they give the packets time.
void Job::wait_for_last_packets(bool may_meet) {
    if (may_meet) memory_->flush_all_transports();  // so that no connection is half made
    expect_disconnects();
    if (!may_meet) engine_->wait({Activity::shutdown}, [this] { return !am_dispatcher_->has_queued(); });
    engine_->handoff().note_sleep();
    if (!may_meet) return std::this_thread::sleep_for(time_for_last_packets);
    bootstrap_->barrier([this] { engine_->check_for_failure_in(Activity::shutdown); });
}

void Job::close_parts() noexcept {
    if (const std::optional<NodeControlBlock::Failure> failure = control_block_->failure()) {
        bootstrap_->blame(failure->cause == NodeControlBlock::Cause::stalled ? stalled_job : failure->rank);
        if (forbids_success(*failure, proc_info().rank)) fail_at_exit();
    }
    bool tasks_have_ended = false;
    try {
        team_dispatcher_->fail(
            std::make_exception_ptr(Cancelled("the collective was cancelled, because the Runtime is ending")));
        rpc_engine_->fail(std::make_exception_ptr(Cancelled("the call was cancelled, because the Runtime is ending")));
        tasks_have_ended = tasks_->shut_down(patience_with_tasks);
        if (tasks_have_ended) rpc_engine_->remove_all();
        if (tasks_have_ended) mailbox_table_->close_all();
    } catch (const std::exception& error) {
        utils::report(error.what());
    }
    if (trace_file_) trace_file_->write_own();
    tasks_->unobserved_errors().close();
    failure_detector_->stop();
    if (progress_thread_) progress_thread_->stop();
    engine_->close();
    mailbox_table_->halt();
    control_block_->announce_gone();
    if (tasks_have_ended) {
        bootstrap_->finish();
    } else {
        immortal_ = weak_from_this().lock();
    }
    // A PMIx server fails the fence that is open when a client leaves, even if that is of the next runtime or program.
    control_block_->finalize_barrier(disconnect_timeout);
}

}  // namespace tenon::base
