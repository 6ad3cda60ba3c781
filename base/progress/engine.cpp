#include "base/progress/engine.hpp"

#include "base/progress/lost_errors.hpp"
#include "utils/log.hpp"

#include <tenon/detail/wait_monitor.hpp>
#include <tenon/error.hpp>

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>

namespace tenon::base {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto dead_rank_check_interval = 200ms;

// How long one tick may advance collectives. The limit keeps busy collectives from delaying the flush of aggregation
// buffers.
constexpr auto longest_tick = 500us;

// Other ranks wait this long before they throw. The failed rank can then print its error and exit first, so that the
// launcher sees the cause before the effects.
constexpr auto failure_grace = 300ms;

// A wait that never gets as far as sleeping makes the checks of a long wait once in this many polls.
constexpr unsigned polls_until_overdue = 4096;

// About as many polls take as long as handing the CPU to a deputy and getting it back.
constexpr unsigned polls_until_lending = 128;

constexpr std::chrono::nanoseconds longest_unannounced_sleep = 900us;
constexpr std::chrono::nanoseconds longest_monitored_sleep = 20ms;

// Once in this many polls, a program's own polling loop checks for failures and idleness, and drives MPI's progress. A
// wait that is yielding drives MPI's progress as often.
constexpr unsigned polls_between_checks = 64;

// The MPI's messages ring no doorbell. By default a guest sleeps only in MPI_Finalize.
constexpr auto longest_sleep_of_guest = 100us;

// A guest's spinning wait polls the MPI once in this many polls. Once it yields, it does so in each.
constexpr unsigned spins_between_host_polls = 4;

// A plain store to memory does not ring the doorbell, so a wait that may depend on one sleeps only briefly.
std::chrono::nanoseconds longest_sleep(Activity activity) {
    const bool may_not_be_woken = activity == Activity::memory || activity == Activity::condition ||
                                  activity == Activity::closing || activity == Activity::retirement ||
                                  activity == Activity::shutdown;
    return may_not_be_woken ? longest_unannounced_sleep : 100ms;
}

// A wait for a word in memory tests that word far more often than it polls the transports, to see a change at once.
unsigned spins_between_polls(Activity activity) { return activity == Activity::memory ? 127 : 0; }

// Whether a wait's condition is Tenon's own, and may be tested on any thread and any number of times.
bool has_pure_condition(Activity activity) {
    return activity != Activity::condition && activity != Activity::memory && activity != Activity::file &&
           activity != Activity::room;
}

// Transfers and file waits take time even while no rank does anything, so they are no sign of an idle job.
bool may_be_idle(Activity activity) { return activity != Activity::transfer && activity != Activity::file; }

bool is_collective(Activity activity) {
    return activity == Activity::barrier || activity == Activity::collective || activity == Activity::fence_epoch ||
           activity == Activity::drain;
}

}  // namespace

Engine::Engine(NodeControlBlock& control_block, int rank, WaitPolicy policy, std::chrono::nanoseconds tick_period)
    : control_block_(control_block), rank_(rank), policy_(policy), ticker_(tick_period, [this] { return tick(); }) {}

void Engine::Waiting::throw_if_failed() {
    const std::exception_ptr error = engine_.propagate_failure(what_);
    if (!error) return;
    if (what_.runs_tasks() && !this_thread.in_handler) engine_.tasks_->interrupt_waits();
    std::rethrow_exception(error);
}

TaskWork Engine::Waiting::help() {
    if (!waiter_.sleeping()) engine_.handoff_.note_leaving();  // the task may be long
    if (!what_.runs_tasks() || this_thread.in_handler) return TaskWork::none;
    HelpRequest request{.is_wait = true,
                        .has_just_begun = waiter_.spinning() && idle_polls_ + busy_polls_ < polls_until_lending,
                        .is_over = has_pure_condition(what_.activity) ? &done_ : nullptr};
    if (what_.is_stuck) request.patience = longest_lending_by_send;
    task_work_ = engine_.tasks_->help(request);
    if (task_work_ == TaskWork::done) {
        ++this_thread.steps;
        if (long_wait_) long_wait_->has_run_tasks = true;
    }
    return task_work_;
}

// Called now and then by a wait that keeps finding messages, so that the stream cannot starve tasks or hide a dead
// rank.
void Engine::Waiting::check_while_busy() {
    help();
    poll_mpi();
    check_long_wait();
}

void Engine::Waiting::poll_host() const {
    engine_.has_polled_host_.store(true, std::memory_order_relaxed);
    engine_.host_->poll();
}

// Drives MPI's progress, if the process uses MPI, and returns how long the wait may sleep. A wait for a future counts
// as a wait for a collective while any collective is unfinished.
std::chrono::nanoseconds Engine::Waiting::poll_mpi() {
    const std::chrono::nanoseconds longest =
        task_work_ == TaskWork::polling ? longest_unannounced_sleep : longest_sleep(what_.activity);
    if (engine_.host_ != nullptr) {
        poll_host();
        return std::min<std::chrono::nanoseconds>(longest, longest_sleep_of_guest);
    }
    if (!engine_.mpi_) return longest;
    const bool awaits_collective =
        (what_.activity == Activity::future || what_.activity == Activity::tasks) && engine_.collectives_->is_busy();
    const MpiProgress::Caller caller{awaits_collective || is_collective(what_.activity),
                                     long_wait_ ? long_wait_->waited : std::chrono::nanoseconds()};
    return std::min(longest, engine_.mpi_->poll(caller).value_or(longest));
}

// Publishes what this rank waits for, and runs the failure, stall and idle checks.
void Engine::Waiting::check_long_wait() {
    if (!long_wait_) long_wait_.emplace();
    engine_.control_block_.publish(what_.activity);
    engine_.check_for_failures();
    if (!engine_.expects_late_peers_ || what_.activity != Activity::shutdown)
        engine_.stall_observer_->check(what_, *long_wait_);
    // A task that polls in a loop makes this check itself. To this thread, its CPU time would look like work.
    if (engine_.idle_observer_ != nullptr && may_be_idle(what_.activity) && task_work_ != TaskWork::yielding)
        engine_.idle_observer_->check(what_.activity);
    if (this_thread.monitor != nullptr && !is_in_task() && !this_thread.in_handler) check_monitor();
}

void Engine::Waiting::check_monitor() {
    if (!this_thread.monitor->should_stop()) return;
    const std::string why = fmt::format("it was interrupted in {}", name_of(what_.activity));
    if (!what_.may_be_left && what_.activity != Activity::probe && what_.activity != Activity::memory)
        engine_.give_up(why);
    throw detail::Interrupted(fmt::format("rank {} has given up: {}", engine_.rank_, why));
}

void Engine::Waiting::end_long_wait() noexcept {
    engine_.control_block_.publish(Activity::none);
    engine_.stall_observer_->end(*long_wait_);
}

// Called when a poll has found nothing. Runs a task if there is one, and otherwise spins, yields or sleeps.
void Engine::Waiting::help_or_pause(unsigned attempts) {
    // One poll that runs tasks may take a millisecond.
    if (++idle_polls_ % (task_work_ >= TaskWork::yielding ? polls_between_checks : polls_until_overdue) == 0) {
        poll_mpi();
        check_long_wait();
    }
    if (engine_.host_ != nullptr && (!waiter_.spinning() || idle_polls_ % spins_between_host_polls == 0)) poll_host();
    if (help() >= TaskWork::yielding) {
        waiter_.restart();
        return;
    }
    if (waiter_.spinning()) {
        spins_left_ = spins_between_polls(what_.activity);
        waiter_.count_spins(attempts);
    } else if (const unsigned traffic = engine_.handoff_.traffic();
               std::exchange(traffic_seen_, traffic) != traffic && engine_.may_spin()) {
        // A transport has served another rank's request without delivering a message. More requests are likely to
        // follow, so spin for longer.
        is_serving_ = true;
        return waiter_.extend_spin();
    } else if (waiter_.sleeping()) {
        engine_.handoff_.note_sleep();
        check_long_wait();
        const std::chrono::nanoseconds longest = poll_mpi();
        return waiter_.pause(this_thread.monitor == nullptr ? longest : std::min(longest, longest_monitored_sleep));
    } else if (idle_polls_ % polls_between_checks == 0) {
        poll_mpi();
    }
    waiter_.pause(longest_sleep(what_.activity));
}

bool Engine::poll() {
    if (has_failure()) [[unlikely]]
        throw_if_failed({Activity::none});
    const bool moved = communicate();
    handoff_.note_leaving();
    if (this_thread.polls % polls_between_checks == 0) check_for_failures();
    check_polling_loop();
    if (run_task_in_poll() || moved) return true;
    if (!may_spin()) ::sched_yield();
    return false;
}

// This does not check for failures: the ticker does that while a collective's future is unfinished.
void Engine::poll_collectives() {
    handoff_.note_poll();
    const bool moved = messages_->receive_packets();
    handoff_.note_leaving();
    check_polling_loop();
    if (!collectives_->advance(true) && !moved && !may_spin()) ::sched_yield();
}

void Engine::poll_replies() {
    handoff_.note_poll();
    const bool moved = calls_->receive();
    handoff_.note_leaving();
    check_polling_loop();
    if ((calls_->has_queued() && run_task_in_poll()) || moved) return;
    if (this_thread.polls % polls_between_checks == 0) check_for_dead_ranks();
    if (has_failure()) propagate_failure({Activity::call});
    if (!may_spin()) ::sched_yield();
}

void Engine::poll_requests() {
    handoff_.note_poll();
    messages_->end_streams();
    const bool moved = messages_->receive_packets();
    handoff_.note_leaving();
    check_polling_loop();
    if ((collectives_->is_busy() && collectives_->advance(true)) || moved) return;
    if (this_thread.polls % polls_between_checks == 0) check_for_dead_ranks();
    if (has_failure()) propagate_failure({Activity::receive});
    if (!may_spin()) ::sched_yield();
}

bool Engine::run_task_in_poll() {
    const bool has_run = !this_thread.in_handler && tasks_->help({}) == TaskWork::done;
    if (has_run) ++this_thread.steps;
    return has_run;
}

// Does the periodic work of a long wait, for a program that polls in a loop of its own.
void Engine::check_polling_loop() {
    if (++this_thread.loop_polls % polls_between_checks != 0) return;
    if (mpi_) mpi_->poll({.waits_for_collective = collectives_->is_busy(), .waited = {}});
    if (idle_observer_ != nullptr && !this_thread.in_handler) idle_observer_->check(Activity::none);
}

bool Engine::progress_in_background() {
    bool moved = messages_->receive_packets();
    while (has_background_work() && !has_failure() && collectives_->advance(false)) {
        moved = true;
        messages_->receive_packets();
    }
    return moved;
}

void Engine::check_for_failures() {
    if (is_closed()) throw_not_allowed("a wait");
    check_for_dead_ranks();
    messages_->check_sources();
    if (collectives_->is_busy()) collectives_->review();
}

// Checks at most once per interval. The thread that wins the compare-exchange does the check.
void Engine::check_for_dead_ranks() {
    const Clock::time_point now = Clock::now();
    Clock::time_point due = next_dead_rank_check_.load(std::memory_order_relaxed);
    if (now >= due &&
        next_dead_rank_check_.compare_exchange_strong(due, now + dead_rank_check_interval, std::memory_order_relaxed)) {
        control_block_.check_for_dead_ranks();
    }
}

// If another rank has failed first, its time of grace does not apply, since the caller is about to free its buffers.
void Engine::give_up(std::string_view why) {
    raise(NodeControlBlock::Cause::unwound, why);
    propagate_failure({Activity::none}, false);
}

std::exception_ptr Engine::propagate_failure(const Wait& what, bool gives_grace) {
    const std::optional<NodeControlBlock::Failure> failure = control_block_.failure();
    if (!failure) return nullptr;
    const bool is_stall = failure->cause == NodeControlBlock::Cause::stalled;
    if (gives_grace && failure->rank != rank_ && !is_stall && Clock::now() < failure->since + failure_grace)
        return nullptr;
    has_thrown_failure_ = true;
    halt_transports();
    const std::string cause = failure->describe(stall_observer_->host_of(failure->rank));
    const auto error_in = [&](Activity activity) {
        if (is_stall) return std::make_exception_ptr(Stalled(failure->detail));
        std::string message = cause;
        if (failure->rank != rank_) message += fmt::format(", so rank {} cannot finish {}", rank_, name_of(activity));
        return std::make_exception_ptr(PeerFailed(failure->rank, message));
    };
    collectives_->fail(error_in(Activity::collective));
    calls_->fail(error_in(Activity::call));
    messages_->fail_requests(error_in(what.activity == Activity::send ? Activity::send : Activity::receive));
    return error_in(what.activity);
}

void Engine::throw_if_failed(const Wait& what) {
    if (const std::exception_ptr error = propagate_failure(what)) std::rethrow_exception(error);
}

void Engine::throw_not_allowed(const char* call) const {
    if (is_closed()) throw UsageError(fmt::format("{} needs the Runtime, which has been destroyed", call));
    throw UsageError(
        fmt::format("{} may block, so a mailbox's handler cannot call it. Spawn a task for that work", call));
}

void Engine::defer(const std::exception_ptr& error, const void* thread) {
    const std::scoped_lock lock(errors_mutex_);
    errors_.try_emplace(thread, error);
    has_deferred_ = true;
}

void Engine::rethrow_deferred_now() {
    if (this_thread.in_handler) return;
    std::unique_lock lock(errors_mutex_);
    auto entry = errors_.extract(thread_identity());
    if (!entry) entry = errors_.extract(this_thread.lender);
    if (!entry) entry = errors_.extract(nullptr);
    has_deferred_ = !errors_.empty();
    lock.unlock();
    if (entry) std::rethrow_exception(entry.mapped());
}

void Engine::fail_job(const char* source, const std::exception_ptr& error) noexcept {
    if (has_failure()) return;
    report_lost(source, error);
    control_block_.raise(rank_, NodeControlBlock::Cause::unwound);
}

void Engine::warn_once_on_node(NodeControlBlock::Warning warning, std::string_view text) const noexcept {
    if (control_block_.claim(warning)) utils::report(fmt::format("on rank {}, {}", rank_, text));
}

Ticker::Need Engine::tick() noexcept {
    try {
        Ticker::Need need = std::max(messages_->tick(), tick_collectives());
        if (host_ != nullptr) need = std::max(need, tick_for_guest());
        if (messages_->has_futures()) {
            messages_->check_sources();
            check_for_dead_ranks();
            if (has_failure() && !propagate_failure({Activity::receive})) need = Ticker::Need::every_tick;
        }
        handoff_.note_leaving();
        return need;
    } catch (...) {
        report_lost("sending in the background", std::current_exception());
        control_block_.raise(rank_, NodeControlBlock::Cause::transport);
        return Ticker::Need::nothing;
    }
}

Ticker::Need Engine::tick_collectives() {
    if (!collectives_->is_busy() || !collectives_->review()) return Ticker::Need::nothing;
    check_for_dead_ranks();
    stall_observer_->check_in_passing();
    if (propagate_failure({Activity::collective})) return Ticker::Need::nothing;
    const Clock::time_point end = Clock::now() + longest_tick;
    do {
        messages_->receive_packets();
    } while (collectives_->advance(false) && Clock::now() < end);
    return Ticker::Need::every_tick;
}

// An MPI program may block in the MPI for good, while other ranks need this one to find out that they disagree, or to
// free a team. The tick leaves that work to the program if that has waited lately.
Ticker::Need Engine::tick_for_guest() {
    if (has_failure()) return Ticker::Need::nothing;
    if (has_polled_host_.exchange(false, std::memory_order_relaxed)) return Ticker::Need::rare_looks;
    const bool has_received = messages_->receive_packets();
    const bool has_advanced = collectives_->is_busy() && collectives_->advance(false);
    return has_received || has_advanced ? Ticker::Need::every_tick : Ticker::Need::rare_looks;
}

void Engine::close() {
    closed_ = true;
    ticker_.stop();
    wake();
    const std::scoped_lock lock(errors_mutex_);
    for (const auto& [thread, error] : std::exchange(errors_, {})) report_lost("a mailbox's handler", error);
}

}  // namespace tenon::base
