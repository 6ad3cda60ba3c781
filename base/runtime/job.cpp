#include "base/runtime/job.hpp"

#include "base/runtime/exit_watch.hpp"
#include "base/runtime/receipt.hpp"
#include "base/runtime/usage.hpp"
#include "utils/log.hpp"

#include <tenon/error.hpp>

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <thread>

namespace tenon::base {
namespace {

constexpr std::chrono::milliseconds patience_with_tasks{100};
constexpr std::chrono::seconds patience_with_partings{2};
constexpr std::chrono::milliseconds time_for_last_packets{200};

}  // namespace

Job::~Job() {
    sentry_.reset();
    if (engine_) engine_->close();  // its ticker uses the parts that go before it
}

std::filesystem::path Job::path_in(std::string_view parameter) const {
    const std::string& path = parameters()[parameter].text;
    return path.empty() ? std::filesystem::path() : launch_folder_ / path;
}

void Job::report_once(const std::string& message) {
    const std::scoped_lock lock(reported_mutex_);
    if (reported_.insert(message).second) utils::report(message);
}

void Job::shut_down() noexcept {
    // A child of fork() has none of the job's threads or shared memory, and its parent's connection to the launcher.
    if (is_forked()) {
        immortal_ = weak_from_this().lock();
        return;
    }
    bool tasks_have_ended = false;
    try {
        if (std::uncaught_exceptions() > exceptions_at_start_) {
            board_->raise(place().rank, Board::Cause::unwound);
        } else if (is_exiting_with_failure()) {
            board_->raise(place().rank, Board::Cause::exited);
        } else if (!engine_->has_thrown_failure()) {
            leave_together();
        }
    } catch (const Stalled& stall) {
        abort(EXIT_FAILURE, stall.what());  // a destructor cannot throw it, and the job must not pass for a success
    } catch (const std::exception& error) {
        utils::report(error.what());
        board_->raise(place().rank, Board::Cause::unwound);
    }
    if (const std::optional<Board::Failure> failure = board_->failure())
        bootstrap_->blame(failure->cause == Board::Cause::stalled ? stalled_job : failure->rank);
    try {
        switchboard_->fail(
            std::make_exception_ptr(Cancelled("the collective was cancelled, because the Runtime is ending")));
        exchange_->fail(std::make_exception_ptr(Cancelled("the call was cancelled, because the Runtime is ending")));
        tasks_have_ended = tasks_->shut_down(patience_with_tasks);
        if (tasks_have_ended) exchange_->remove_all();
        if (tasks_have_ended) post_office_->close_all();
    } catch (const std::exception& error) {
        utils::report(error.what());
    }
    if (trace_file_) trace_file_->write_own();
    tasks_->uncollected().close();
    lookout_->stop();
    if (sentry_) sentry_->stop();
    engine_->close();
    post_office_->halt();
    board_->announce_gone();
    if (tasks_have_ended) {
        bootstrap_->finish();
    } else {
        immortal_ = weak_from_this().lock();
    }
    // A PMIx server fails the fence that is open when a client leaves, even if that is of the next runtime or program.
    board_->part(patience_with_partings);
}

void Job::abort(int status, const std::string& message) noexcept {
    leave_at_once(Board::Cause::aborted, (status & 0xff) == 0 ? EXIT_FAILURE : status,
                  message.empty() ? "it gave no reason" : message);
}

void Job::end(int status) noexcept { leave_at_once(Board::Cause::ended, status, ""); }

void Job::leave_at_once(Board::Cause cause, int status, const std::string& message) noexcept {
    std::cout.flush();
    std::clog.flush();
    std::fflush(nullptr);
    if (is_forked()) {
        if (!message.empty()) utils::report(message);
        ::_exit(status);
    }
    board_->raise(place().rank, cause, cause == Board::Cause::ended ? std::to_string(status) : message);
    lookout_->stop();
    const std::optional<Board::Failure> first = board_->failure();
    if (first && first->cause == Board::Cause::ended) {
        status = static_cast<int>(std::strtol(first->detail.c_str(), nullptr, 10));
        bootstrap_->abort(status, "");
    } else {
        if (first && first->cause != Board::Cause::stalled) bootstrap_->blame(first->rank);
        bootstrap_->abort(status, message);
    }
    ::_exit(status);
}

// A task may start communication, and the end of that may queue a task. A task that calls exit() never ends.
void Job::finish_work() {
    const auto is_quiet = [this] { return !switchboard_->may_resume_program() && exchange_->is_idle(); };
    const bool is_inside_task = this_thread.depth != 0;
    engine_->wait({Activity::shutdown}, [&] {
        return is_inside_task || (is_quiet() && tasks_->is_idle() && is_quiet() && tasks_->is_idle());
    });
}

void Job::leave_together() {
    finish_work();
    exchange_->remove_all();
    finish_work();
    if (is_metered()) summarise_usage(*this);
    post_office_->close_all();
    switchboard_->part();
    engine_->wait({Activity::shutdown}, [this] { return this_thread.depth != 0 || !switchboard_->has_futures(); });
    switchboard_->leave();
    engine_->wait({Activity::shutdown}, [this] { return !post_office_->has_backlog(); });
    memory_->flush_transports();

    if (sentry_ && !bootstrap_->meets_at_shutdown()) expect_partings();
    world_->agenda().close([this] { all_are_leaving_ = true; });
    engine_->wait({Activity::shutdown}, [this] { return all_are_leaving_ && !world_->roll_call().owes_news(); });
    while (post_office_->poll(1)) {  // so that a message which nobody drained is reported
    }
    if (trace_file_) trace_file_->write_all();
    if (sentry_) wait_for_last_packets();
    if (experiment_) experiment_->conclude();
    if (const std::filesystem::path folder = path_in("usage_receipt_directory"); place().rank == 0 && !folder.empty())
        leave_receipt(*this, folder);
}

void Job::expect_partings() {
    sentry_->expect_partings();
    services_->expect_partings();
}

// A connection that closes may take along what it has not delivered, and no packet can confirm the last one. So the
// ranks meet at the launcher, while their sentries go on. Without one, they give the packets time.
void Job::wait_for_last_packets() {
    if (bootstrap_->meets_at_shutdown()) memory_->flush_all_transports();  // so that no connection is half made
    expect_partings();
    if (!bootstrap_->meets_at_shutdown())
        engine_->wait({Activity::shutdown}, [this] { return !messenger_->has_queued(); });
    engine_->attendance().note_sleep();
    if (!bootstrap_->meets_at_shutdown()) return std::this_thread::sleep_for(time_for_last_packets);
    bootstrap_->meet([this] { engine_->look_for_failure_in(Activity::shutdown); });
}

}  // namespace tenon::base
