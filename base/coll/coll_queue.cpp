#include "base/coll/coll_queue.hpp"

#include "base/coll/team_dispatcher.hpp"
#include "base/progress/lost_errors.hpp"
#include "utils/at_scope_exit.hpp"
#include "utils/log.hpp"
#include "utils/override.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <sched.h>

#include <cstdint>
#include <exception>
#include <optional>
#include <utility>

namespace tenon::base {

namespace {

// Closing a team takes this many barriers in a row. They give a stray message of the last call the time to be read, and
// the mismatch, error_report and abort messages that follow the time to arrive. So even a mismatch in the team's last
// call is reported.
constexpr std::uint64_t closing_barriers = 4;

// Over TCP, this many polls take about as long as an exchange of the largest eager message.
constexpr int network_polls = 128;

}  // namespace

CollQueue::CollQueue(TeamDispatcher& team_dispatcher, const Transfers::Deps& deps, TeamChannel& channel,
                     AsyncBarrier& async_barrier)
    : engine_(deps.engine),
      team_dispatcher_(team_dispatcher),
      channel_(channel),
      async_barrier_(async_barrier),
      mismatch_detector_(channel),
      transfers_(deps, channel, mismatch_detector_) {
    update_state();
}

void CollQueue::wait_for(Collective& work, Activity activity) {
    const std::int64_t begin = trace_time();
    {
        Ended ended;
        const std::scoped_lock lock(std::adopt_lock, lock_);
        const bool may_busy_wait = work.number_ % calls_between_polls != 0 && engine_.may_spin_on_network();
        if (work.number_ == 0) admit(work);
        try {
            if (may_busy_wait && spin_on_network(work)) return;
            enqueue(work);
        } catch (...) {
            stop(work);
            fail_job(ended);
            throw;
        }
    }
    const utils::AtScopeExit traced([&] { trace(work, begin, Trace::Category::collective); });
    using Clock = std::chrono::steady_clock;
    const bool has_limit = work.patience_.count() != 0;
    const Clock::time_point limit = has_limit ? Clock::now() + work.patience_ : Clock::time_point();
    const auto has_ended = [&] { return work.has_ended_.load(std::memory_order_acquire); };
    try {
        team_dispatcher_.activate(channel_.id());
        engine_.wait({.activity = activity, .step = work.number_, .team = channel_.id()},
                     [&] { return has_ended() || (has_limit && Clock::now() >= limit); });
    } catch (...) {
        if (!has_ended()) fail(std::current_exception());
        throw;
    }
    work.is_overdue_ = !has_ended();
    if (!work.is_overdue_ && work.error_) std::rethrow_exception(work.error_);
}

// No WaitMonitor sees this wait. So the program's signal handlers run only once the call is asynchronous, and may then
// make calls of their own.
bool CollQueue::run_for(Collective& work, Activity activity, std::chrono::nanoseconds patience) {
    const utils::Override unwatched(this_thread.monitor, nullptr);
    work.patience_ = patience;
    run(work, activity);
    return !work.is_overdue_;
}

void CollQueue::detach(std::unique_ptr<Collective> work, detail::FutureState& future) {
    Ended ended;
    {
        const std::scoped_lock lock(lock_);
        work->future_ = &future;
        if (work->has_ended_.load(std::memory_order_relaxed)) {
            if (work->error_) future.cancel(work->error_);
            future.finish();
            ended.calls.push_back(std::move(work));
            return;
        }
        work.release()->made_at_ = trace_time();  // the queue has it
        ++futures_;
    }
    advance_in_background();
}

// Polls the network for a short time, and returns true if the call completes. Most small calls do. They then bypass
// `queue_` and the TeamDispatcher, and their packets are not copied into the TeamChannel. A packet for a mailbox ends
// the spin, since only the engine's wait runs handlers.
bool CollQueue::spin_on_network(Collective& work) {
    const utils::AtScopeExit left([this] { engine_.handoff().note_leaving(); });
    bool has_mailbox_packets = false;
    const auto intercept = [&](const Packet& packet) {
        has_mailbox_packets |= packet.wire_tag.kind <= PacketKind::credit;
        if (packet.wire_tag.id != channel_.id() || channel_.has_packets() || !Transfers::is_eager(packet)) return false;
        if (const int source = channel_.group().from_world(packet.source); source >= 0)
            transfers_.on_packet({source, packet.wire_tag, packet.payload});
        return true;
    };
    engine_.end_streams();
    for (int attempt = 0; attempt < network_polls && work.phase_ == Collective::Phase::running; ++attempt) {
        engine_.poll_network(MessageProgress::Interceptor(intercept));
        if (channel_.has_packets()) read_packets();
        if (mismatch_detector_.abort_notice() || mismatch_detector_.has_probes()) return false;
        if (drive(work, false)) return true;
        if (has_mailbox_packets) break;
    }
    return false;
}

void CollQueue::start(std::unique_ptr<Collective> work, detail::FutureState& future) {
    Ended ended;
    {
        const std::scoped_lock lock(lock_);
        work->future_ = &future;
        work->made_at_ = trace_time();
        admit(*work);
        enqueue(*work.release());
        ++futures_;
        if (queue_.size() == 1) advance_locked(true, false, ended);
    }
    advance_in_background();
}

void CollQueue::advance_in_background() {
    if (!is_busy()) return;
    team_dispatcher_.activate(channel_.id());
    engine_.request_tick();
    engine_.wake();
}

void CollQueue::close(std::function<void()> when_all) {
    {
        const std::scoped_lock lock(lock_);
        is_closed_ = true;
        when_all_closed_ = std::move(when_all);
        update_state();
    }
    team_dispatcher_.activate(channel_.id());
}

CollQueue::Failure CollQueue::start_over() {
    const std::scoped_lock lock(lock_);
    if (fatal_error_) std::rethrow_exception(fatal_error_);
    Failure failure{std::exchange(calls_made_, 0), mismatch_detector_.abort_notice().value().error};
    has_quiesced_ = all_have_quiesced_ = has_failed_ = false;
    mismatch_detector_.start_over();
    transfers_.start_over();
    update_state();
    return failure;
}

bool CollQueue::advance(bool may_run_program_code) {
    Ended ended;
    const std::unique_lock lock(lock_, std::try_to_lock);
    return lock && advance_locked(may_run_program_code, true, ended);
}

void CollQueue::review() {
    const std::unique_lock lock(lock_, std::try_to_lock);
    if (lock && !queue_.empty() && queue_.front()->phase_ == Collective::Phase::running) mismatch_detector_.watch();
}

// The lock's holder may be inside the program's reduction function for any length of time, so this may give up.
std::optional<UnfinishedCall> CollQueue::unfinished() {
    const std::unique_lock lock = utils::lock_unless_stuck(lock_);
    if (!lock || queue_.empty()) return std::nullopt;
    const Collective& work = *queue_.front();
    if (work.phase_ != Collective::Phase::running && work.phase_ != Collective::Phase::sending) return std::nullopt;
    return UnfinishedCall{.team = channel_.id(),
                          .call = in_all_generations(work.number_),
                          .last_made = in_all_generations(calls_made_),
                          .name = work.name(),
                          .round = work.round(),
                          .components = work.phase_ == Collective::Phase::running ? work.components() : ""};
}

void CollQueue::fail(const std::exception_ptr& error) noexcept {
    Ended ended;
    const std::scoped_lock lock(lock_);
    fail_locked(error, ended);
}

// Waits briefly when ranks outnumber CPUs, and returns true if the call is complete. Yielding lets the ranks that share
// this CPU reach the call. If they all have, a yield would only cost two context switches, so this rank spins.
bool CollQueue::yield_wait(Collective& work, bool is_complete) {
    const bool is_last =
        engine_.control_block().arrives_last_on_cpu(mismatch_detector_.call_id().signature + channel_.id());
    if (is_complete || (is_last && spin(work, 1000))) return true;
    for (int turn = 0; turn < 4 && transfers_.is_idle(); ++turn) {
        ::sched_yield();
        if (work.test()) return true;
    }
    return false;
}

// Gives the call its number. Throws if another thread is blocked in a call on this team, unless both are barriers.
void CollQueue::admit(Collective& work) {
    if (fatal_error_) std::rethrow_exception(fatal_error_);
    // Only barriers can be queued behind a blocking call, so it is enough to look at the last entry.
    const bool has_blocking = std::cmp_greater(queue_.size(), futures_.load());
    if (has_blocking && !(work.is_barrier() && queue_.back()->is_barrier()))
        throw_out_of_turn(work.call_.name.text, queue_.back()->call_.name.text);
    work.number_ = ++calls_made_;
}

void CollQueue::enqueue(Collective& work) {
    queue_.push_back(&work);
    update_state();
}

// Called in a catch block: stops the call, and tells the other ranks of the exception.
void CollQueue::report_error(Collective& work) noexcept {
    work.fail_with(std::current_exception());
    stop(work);
    try {
        mismatch_detector_.report_error(work.error_);
    } catch (...) {
        utils::report(message_of(work.error_));  // the wait will learn only that this rank has failed, and not why
        engine_.raise(NodeControlBlock::Cause::transport);
    }
}

void CollQueue::stop(Collective& work) noexcept {
    if (std::exchange(work.phase_, Collective::Phase::stopped) == Collective::Phase::running) work.cancel();
}

bool CollQueue::advance_locked(bool may_run_program_code, bool may_spin, Ended& ended) {
    const std::uint64_t progress_before = progress_;
    try {
        if (channel_.has_packets()) read_packets();
        while (!quiesce(ended) && !queue_.empty()) {
            Collective& work = *queue_.front();
            if (work.phase_ == Collective::Phase::stopped || (!may_run_program_code && work.runs_program_code())) break;
            if (!drive(work, may_spin && busy_wait_ == BusyWait::spinning)) break;
            end_first(ended);
        }
        if (mismatch_detector_.has_probes()) {
            team_dispatcher_.note_probed(channel_.id(), in_all_generations(calls_made_));
            mismatch_detector_.check_probes();
        }
        if (queue_.empty()) advance_closing();
    } catch (...) {
        fail_job(ended);
    }
    update_state();
    return progress_ != progress_before;
}

void CollQueue::read_packets() {
    ++progress_;
    channel_.read([this](const Packet& packet) {
        if (packet.wire_tag.kind == PacketKind::transfer) {
            transfers_.on_packet(packet);
        } else if (packet.wire_tag.kind == PacketKind::mismatch) {
            mismatch_detector_.on_packet(packet);
        } else {
            async_barrier_.on_packet(packet);
        }
    });
    engine_.wake();
}

// Handles an abort: stops the failed call, enters the barrier that follows, and ends all queued calls once that barrier
// is complete. Returns true if the abort forbids running the next call. Calls before the failed one still run.
bool CollQueue::quiesce(Ended& ended) {
    const std::optional<MismatchDetector::AbortNotice>& abort_notice = mismatch_detector_.abort_notice();
    if (!abort_notice) return false;
    if (queue_.empty()
            ? calls_made_ < abort_notice->number && !is_closed_ && !fatal_error_ && !team_dispatcher_.is_leaving()
            : queue_.front()->number_ < abort_notice->number) {
        return false;
    }
    if (!queue_.empty()) stop(*queue_.front());
    if (!has_quiesced_ && transfers_.abandon()) {
        has_quiesced_ = true;
        async_barrier_.arrive(~mismatch_detector_.call_id().generation, [this] { all_have_quiesced_ = true; });
    }
    if (all_have_quiesced_ && !queue_.empty()) {
        has_failed_ = true;
        mismatch_detector_.clear_digest();
        end_all(abort_notice->error, ended);
    }
    return true;
}

// For a team that is closed or a rank that is leaving: reports the errors that no later call can throw, and runs the
// closing barriers. A probe that is still held means that a peer waits in a call which this rank will never make.
void CollQueue::advance_closing() {
    if (!is_closed_ && !team_dispatcher_.is_leaving()) return;
    if (mismatch_detector_.has_probes()) {
        engine_.raise(team_dispatcher_.is_leaving() ? NodeControlBlock::Cause::left_early
                                                    : NodeControlBlock::Cause::dropped_team);
    }
    if (mismatch_detector_.abort_notice() && !has_failed_.exchange(true) && !fatal_error_)
        report_lost("a collective", mismatch_detector_.abort_notice()->error);
    while (when_all_closed_ && closings_completed_ == closings_entered_) {
        if (closings_completed_ == closing_barriers) return std::exchange(when_all_closed_, nullptr)();
        async_barrier_.arrive(AsyncBarrier::first_closing + closings_entered_++, [this] { ++closings_completed_; });
    }
}

void CollQueue::end_first(Ended& ended, bool reports_error) noexcept {
    Collective& work = *queue_.front();
    queue_.pop_front();
    ++progress_;
    if (work.future_ == nullptr) {
        work.has_ended_.store(true, std::memory_order_release);
        engine_.wake();
        return;
    }
    trace(work, work.made_at_, Trace::Category::overlapped);
    if (work.error_) reports_error ? work.future_->fail(work.error_) : work.future_->cancel(work.error_);
    work.future_->finish();
    --futures_;
    ended.calls.emplace_back(&work);
}

// If the program never collects the futures, only the first of them reports the error. After a fatal error none does,
// since the program's next call throws it.
void CollQueue::end_all(const std::exception_ptr& error, Ended& ended) noexcept {
    for (bool reports_error = !fatal_error_; !queue_.empty(); reports_error = false) {
        stop(*queue_.front());
        queue_.front()->fail_with(error);
        end_first(ended, reports_error);
    }
}

// Called in a catch block. The peers cannot be told through a transport that has just failed, so the whole job fails.
void CollQueue::fail_job(Ended& ended) noexcept {
    engine_.raise(NodeControlBlock::Cause::transport);
    engine_.halt_transports();
    fail_locked(std::current_exception(), ended);
}

void CollQueue::fail_locked(const std::exception_ptr& error, Ended& ended) noexcept {
    if (!fatal_error_) fatal_error_ = error;
    mismatch_detector_.clear_digest();
    end_all(error, ended);
    transfers_.abandon();
    update_state();
}

bool CollQueue::is_ready() {
    const std::scoped_lock lock(lock_);
    return queue_.empty() && !mismatch_detector_.abort_notice() && !fatal_error_;
}

void CollQueue::update_state() noexcept {
    const bool has_abort = mismatch_detector_.abort_notice().has_value();
    allows_fast_path_ = queue_.empty() && !has_abort && !fatal_error_ && engine_.trace() == nullptr;
    const bool has_control_work = mismatch_detector_.has_probes() || (has_abort && !has_failed_) ||
                                  (when_all_closed_ && closings_completed_ == closings_entered_);
    is_busy_.store(!queue_.empty() || has_control_work, std::memory_order_relaxed);
}

std::int64_t CollQueue::trace_time() const noexcept { return engine_.trace() == nullptr ? 0 : engine_.trace()->now(); }

void CollQueue::trace(const Collective& work, std::int64_t begin, Trace::Category category) const noexcept {
    if (engine_.trace() == nullptr) return;
    engine_.trace()->record({.name = work.call_.name.text,
                             .category = category,
                             .team = channel_.id(),
                             .number = work.number_,
                             .begin = begin});
}

void throw_out_of_turn(const char* call, const char* other) {
    throw UsageError(
        fmt::format("{} was called while this rank's {} on the same team is unfinished. Ranks must make their calls in "
                    "one order, so a task or thread must not make one while another blocks in one",
                    call, other));
}

}  // namespace tenon::base
