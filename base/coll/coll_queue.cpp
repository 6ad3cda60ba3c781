#include "base/coll/coll_queue.hpp"

#include "base/coll/team_dispatcher.hpp"
#include "base/progress/lost_errors.hpp"
#include "utils/at_scope_exit.hpp"
#include "utils/log.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <sched.h>

namespace tenon::base {

namespace {

// A team ends with this many roll calls. Between them a stray message of its last call is read, challenged, objected to
// and judged, so that even that disagreement is reported.
constexpr std::uint64_t closings = 4;

// Over TCP they take about as long as the exchange of the largest eager message.
constexpr int looks_at_network = 128;

}  // namespace

CollQueue::CollQueue(TeamDispatcher& team_dispatcher, const Transfers::Deps& deps, TeamChannel& post,
                     AsyncBarrier& async_barrier)
    : engine_(deps.engine),
      team_dispatcher_(team_dispatcher),
      post_(post),
      async_barrier_(async_barrier),
      mismatch_detector_(post),
      transfers_(deps, post, mismatch_detector_) {
    update_state();
}

void CollQueue::wait_for(Collective& work, Activity activity) {
    const std::int64_t begin = trace_time();
    {
        Ended ended;
        const std::scoped_lock lock(std::adopt_lock, lock_);
        const bool may_dwell = work.number_ % calls_between_polls != 0 && engine_.may_dwell_on_network();
        if (work.number_ == 0) admit(work);
        try {
            if (may_dwell && dwell_on_network(work)) return;
            enqueue(work);
        } catch (...) {
            stop(work);
            give_up(ended);
            throw;
        }
    }
    const utils::AtScopeExit traced([&] { trace(work, begin, Trace::Category::collective); });
    try {
        team_dispatcher_.activate(post_.id());
        engine_.wait({.activity = activity, .step = work.number_, .team = post_.id()},
                     [&] { return work.has_ended_.load(std::memory_order_acquire); });
    } catch (...) {
        if (!work.has_ended_.load(std::memory_order_acquire)) fail(std::current_exception());
        throw;
    }
    if (work.error_) std::rethrow_exception(work.error_);
}

// Most small calls end within a few polls. They are spared the queue and the switchboard, and their data a copy.
bool CollQueue::dwell_on_network(Collective& work) {
    const utils::AtScopeExit left([this] { engine_.handoff().note_leaving(); });
    bool has_other_duties = false;
    const auto hear_at_once = [&](const Packet& packet) {
        has_other_duties |= packet.wire_tag.kind <= PacketKind::credit;
        if (packet.wire_tag.id != post_.id() || post_.has_packets() || !Transfers::is_quickly_heard(packet))
            return false;
        if (const int source = post_.group().from_world(packet.source); source >= 0)
            transfers_.on_packet({source, packet.wire_tag, packet.payload});
        return true;
    };
    engine_.end_streams();
    for (int look = 0; look < looks_at_network && work.phase_ == Collective::Phase::running; ++look) {
        engine_.look_at_network(MessageProgress::Interceptor(hear_at_once));
        if (post_.has_packets()) read_mail();
        if (mismatch_detector_.verdict() || mismatch_detector_.holds_questions()) return false;
        if (drive(work, false)) return true;
        if (has_other_duties) break;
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
    if (!is_busy()) return;
    team_dispatcher_.activate(post_.id());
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
    team_dispatcher_.activate(post_.id());
}

CollQueue::Failure CollQueue::start_over() {
    const std::scoped_lock lock(lock_);
    if (breakdown_) std::rethrow_exception(breakdown_);
    Failure failure{std::exchange(made_, 0), mismatch_detector_.verdict().value().error};
    has_stood_aside_ = all_stand_aside_ = has_failed_ = false;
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

// The holder of the lock may be in a reduction of the program's, for any time.
std::optional<UnfinishedCall> CollQueue::unfinished() {
    const std::unique_lock lock = utils::lock_unless_stuck(lock_);
    if (!lock || queue_.empty()) return std::nullopt;
    const Collective& work = *queue_.front();
    if (work.phase_ != Collective::Phase::running && work.phase_ != Collective::Phase::sending) return std::nullopt;
    const std::uint64_t earlier = mismatch_detector_.call_id().generation << 48;
    return UnfinishedCall{.team = post_.id(),
                          .call = earlier + work.number_,
                          .last_made = earlier + made_,
                          .name = work.name(),
                          .round = work.round(),
                          .is_fetching = transfers_.is_fetching()};
}

void CollQueue::fail(const std::exception_ptr& error) noexcept {
    Ended ended;
    const std::scoped_lock lock(lock_);
    break_down(error, ended);
}

// A yield is for the ranks that have yet to arrive. When this CPU has none, it would only cost two needless switches.
bool CollQueue::take_turns(Collective& work, bool is_complete) {
    const bool is_last =
        engine_.control_block().arrives_last_on_cpu(mismatch_detector_.call_id().signature + post_.id());
    if (is_complete || (is_last && spin(work, 1000))) return true;
    for (int turn = 0; turn < 4 && transfers_.is_idle(); ++turn) {
        ::sched_yield();
        if (work.test()) return true;
    }
    return false;
}

void CollQueue::admit(Collective& work) {
    if (breakdown_) std::rethrow_exception(breakdown_);
    // What is queued behind a blocking call can only be barriers, so the last one tells.
    const bool has_blocking = std::cmp_greater(queue_.size(), futures_.load());
    if (has_blocking && !(work.is_barrier() && queue_.back()->is_barrier()))
        throw_out_of_turn(work.call_.name.text, queue_.back()->call_.name.text);
    work.number_ = ++made_;
}

void CollQueue::enqueue(Collective& work) {
    queue_.push_back(&work);
    update_state();
}

void CollQueue::object(Collective& work) noexcept {
    work.fail_with(std::current_exception());
    stop(work);
    try {
        mismatch_detector_.object(work.error_);
    } catch (...) {
        utils::report(message_of(work.error_));  // since the wait will know only that this rank has failed
        engine_.raise(NodeControlBlock::Cause::transport);
    }
}

void CollQueue::stop(Collective& work) noexcept {
    if (std::exchange(work.phase_, Collective::Phase::stopped) == Collective::Phase::running) work.cancel();
}

bool CollQueue::advance_locked(bool may_run_program_code, bool may_spin, Ended& ended) {
    const std::uint64_t moves_before = moves_;
    try {
        if (post_.has_packets()) read_mail();
        while (!stand_aside(ended) && !queue_.empty()) {
            Collective& work = *queue_.front();
            if (work.phase_ == Collective::Phase::stopped || (!may_run_program_code && work.runs_program_code())) break;
            if (!drive(work, may_spin && dwelling_ == Dwelling::spinning)) break;
            end_first(ended);
        }
        if (mismatch_detector_.holds_questions()) mismatch_detector_.answer_questions();
        if (queue_.empty()) look_after_the_end();
    } catch (...) {
        give_up(ended);
    }
    update_state();
    return moves_ != moves_before;
}

void CollQueue::read_mail() {
    ++moves_;
    post_.read([this](const Packet& packet) {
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

// Returns true if a verdict forbids the next call.
bool CollQueue::stand_aside(Ended& ended) {
    const std::optional<MismatchDetector::Verdict>& verdict = mismatch_detector_.verdict();
    if (!verdict) return false;
    if (queue_.empty() ? made_ < verdict->number && !is_closed_ && !breakdown_ && !team_dispatcher_.is_leaving()
                       : queue_.front()->number_ < verdict->number) {
        return false;
    }
    if (!queue_.empty()) stop(*queue_.front());
    if (!has_stood_aside_ && transfers_.abandon()) {
        has_stood_aside_ = true;
        async_barrier_.arrive(~mismatch_detector_.call_id().generation, [this] { all_stand_aside_ = true; });
    }
    if (all_stand_aside_ && !queue_.empty()) {
        has_failed_ = true;
        mismatch_detector_.clear_digest();
        end_all(verdict->error, ended);
    }
    return true;
}

void CollQueue::look_after_the_end() {
    if (!is_closed_ && !team_dispatcher_.is_leaving()) return;
    if (mismatch_detector_.holds_questions()) {
        engine_.raise(team_dispatcher_.is_leaving() ? NodeControlBlock::Cause::left_early
                                                    : NodeControlBlock::Cause::dropped_team);
    }
    if (mismatch_detector_.verdict() && !has_failed_.exchange(true) && !breakdown_)
        report_lost("a collective", mismatch_detector_.verdict()->error);
    while (when_all_closed_ && closings_heard_ == closings_answered_) {
        if (closings_heard_ == closings) return std::exchange(when_all_closed_, nullptr)();
        async_barrier_.arrive(AsyncBarrier::first_closing + closings_answered_++, [this] { ++closings_heard_; });
    }
}

void CollQueue::end_first(Ended& ended, bool is_error_news) noexcept {
    Collective& work = *queue_.front();
    queue_.pop_front();
    ++moves_;
    if (work.future_ == nullptr) {
        work.has_ended_.store(true, std::memory_order_release);
        engine_.wake();
        return;
    }
    trace(work, work.made_at_, Trace::Category::overlapped);
    if (work.error_) is_error_news ? work.future_->fail(work.error_) : work.future_->cancel(work.error_);
    work.future_->finish();
    --futures_;
    ended.calls.emplace_back(&work);
}

// Of futures that nobody collects, only the first reports its error, and none does if the program will meet it again.
void CollQueue::end_all(const std::exception_ptr& error, Ended& ended) noexcept {
    for (bool is_news = !breakdown_; !queue_.empty(); is_news = false) {
        stop(*queue_.front());
        queue_.front()->fail_with(error);
        end_first(ended, is_news);
    }
}

// The peers cannot be told through a transport that has just failed.
void CollQueue::give_up(Ended& ended) noexcept {
    engine_.raise(NodeControlBlock::Cause::transport);
    engine_.halt_transports();
    break_down(std::current_exception(), ended);
}

void CollQueue::break_down(const std::exception_ptr& error, Ended& ended) noexcept {
    if (!breakdown_) breakdown_ = error;
    mismatch_detector_.clear_digest();
    end_all(error, ended);
    transfers_.abandon();
    update_state();
}

void CollQueue::update_state() noexcept {
    const bool has_verdict = mismatch_detector_.verdict().has_value();
    is_clear_ = queue_.empty() && !has_verdict && !breakdown_ && engine_.trace() == nullptr;
    const bool owes_answers = mismatch_detector_.holds_questions() || (has_verdict && !has_failed_) ||
                              (when_all_closed_ && closings_heard_ == closings_answered_);
    is_busy_.store(!queue_.empty() || owes_answers, std::memory_order_relaxed);
}

std::int64_t CollQueue::trace_time() const noexcept { return engine_.trace() == nullptr ? 0 : engine_.trace()->now(); }

void CollQueue::trace(const Collective& work, std::int64_t begin, Trace::Category category) const noexcept {
    if (engine_.trace() == nullptr) return;
    engine_.trace()->record({.name = work.call_.name.text,
                             .category = category,
                             .team = post_.id(),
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
