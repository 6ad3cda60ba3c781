#include "base/collectives/agenda.hpp"

#include "base/collectives/switchboard.hpp"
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

Agenda::Agenda(Switchboard& switchboard, const Transfers::Means& means, TeamPost& post, RollCall& roll_call)
    : engine_(means.engine),
      switchboard_(switchboard),
      post_(post),
      roll_call_(roll_call),
      referee_(post),
      transfers_(means, post, referee_) {
    update_state();
}

void Agenda::wait_for(Collective& work, Activity activity) {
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
        switchboard_.attend(post_.id());
        engine_.wait({.activity = activity, .step = work.number_, .team = post_.id()},
                     [&] { return work.has_ended_.load(std::memory_order_acquire); });
    } catch (...) {
        if (!work.has_ended_.load(std::memory_order_acquire)) fail(std::current_exception());
        throw;
    }
    if (work.error_) std::rethrow_exception(work.error_);
}

// Most small calls end within a few polls. They are spared the queue and the switchboard, and their data a copy.
bool Agenda::dwell_on_network(Collective& work) {
    const utils::AtScopeExit left([this] { engine_.attendance().note_leaving(); });
    bool has_other_duties = false;
    const auto hear_at_once = [&](const Packet& packet) {
        has_other_duties |= packet.label.kind <= PacketKind::credit;
        if (packet.label.id != post_.id() || post_.has_mail() || !Transfers::is_quickly_heard(packet)) return false;
        if (const int source = post_.members().from_world(packet.source); source >= 0)
            transfers_.hear({source, packet.label, packet.payload});
        return true;
    };
    engine_.rest();
    for (int look = 0; look < looks_at_network && work.phase_ == Collective::Phase::running; ++look) {
        engine_.look_at_network(MessageProgress::Interceptor(hear_at_once));
        if (post_.has_mail()) read_mail();
        if (referee_.verdict() || referee_.holds_questions()) return false;
        if (drive(work, false)) return true;
        if (has_other_duties) break;
    }
    return false;
}

void Agenda::start(std::unique_ptr<Collective> work, detail::FutureState& future) {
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
    switchboard_.attend(post_.id());
    engine_.request_tick();
    engine_.wake();
}

void Agenda::close(std::function<void()> when_all) {
    {
        const std::scoped_lock lock(lock_);
        is_closed_ = true;
        when_all_closed_ = std::move(when_all);
        update_state();
    }
    switchboard_.attend(post_.id());
}

Agenda::Failure Agenda::start_over() {
    const std::scoped_lock lock(lock_);
    if (breakdown_) std::rethrow_exception(breakdown_);
    Failure failure{std::exchange(made_, 0), referee_.verdict().value().error};
    has_stood_aside_ = all_stand_aside_ = has_failed_ = false;
    referee_.start_over();
    transfers_.start_over();
    update_state();
    return failure;
}

bool Agenda::advance(bool may_run_program_code) {
    Ended ended;
    const std::unique_lock lock(lock_, std::try_to_lock);
    return lock && advance_locked(may_run_program_code, true, ended);
}

void Agenda::review() {
    const std::unique_lock lock(lock_, std::try_to_lock);
    if (lock && !queue_.empty() && queue_.front()->phase_ == Collective::Phase::running) referee_.watch();
}

// The holder of the lock may be in a reduction of the program's, for any time.
std::optional<UnfinishedCall> Agenda::unfinished() {
    const std::unique_lock lock = utils::lock_unless_stuck(lock_);
    if (!lock || queue_.empty()) return std::nullopt;
    const Collective& work = *queue_.front();
    if (work.phase_ != Collective::Phase::running && work.phase_ != Collective::Phase::sending) return std::nullopt;
    const std::uint64_t earlier = referee_.stamp().generation << 48;
    return UnfinishedCall{.team = post_.id(),
                          .call = earlier + work.number_,
                          .last_made = earlier + made_,
                          .name = work.name(),
                          .round = work.round(),
                          .is_fetching = transfers_.is_fetching()};
}

void Agenda::fail(const std::exception_ptr& error) noexcept {
    Ended ended;
    const std::scoped_lock lock(lock_);
    break_down(error, ended);
}

// A yield is for the ranks that have yet to arrive. When this CPU has none, it would only cost two needless switches.
bool Agenda::take_turns(Collective& work, bool is_complete) {
    const bool is_last = engine_.board().arrives_last_on_cpu(referee_.stamp().signature + post_.id());
    if (is_complete || (is_last && spin(work, 1000))) return true;
    for (int turn = 0; turn < 4 && transfers_.is_idle(); ++turn) {
        ::sched_yield();
        if (work.test()) return true;
    }
    return false;
}

void Agenda::admit(Collective& work) {
    if (breakdown_) std::rethrow_exception(breakdown_);
    // What is queued behind a blocking call can only be barriers, so the last one tells.
    const bool has_blocking = std::cmp_greater(queue_.size(), futures_.load());
    if (has_blocking && !(work.is_barrier() && queue_.back()->is_barrier()))
        throw_out_of_turn(work.call_.name.text, queue_.back()->call_.name.text);
    work.number_ = ++made_;
}

void Agenda::enqueue(Collective& work) {
    queue_.push_back(&work);
    update_state();
}

void Agenda::object(Collective& work) noexcept {
    work.fail_with(std::current_exception());
    stop(work);
    try {
        referee_.object(work.error_);
    } catch (...) {
        utils::report(message_of(work.error_));  // since the wait will know only that this rank has failed
        engine_.raise(Board::Cause::transport);
    }
}

void Agenda::stop(Collective& work) noexcept {
    if (std::exchange(work.phase_, Collective::Phase::stopped) == Collective::Phase::running) work.cancel();
}

bool Agenda::advance_locked(bool may_run_program_code, bool may_spin, Ended& ended) {
    const std::uint64_t moves_before = moves_;
    try {
        if (post_.has_mail()) read_mail();
        while (!stand_aside(ended) && !queue_.empty()) {
            Collective& work = *queue_.front();
            if (work.phase_ == Collective::Phase::stopped || (!may_run_program_code && work.runs_program_code())) break;
            if (!drive(work, may_spin && dwelling_ == Dwelling::spinning)) break;
            end_first(ended);
        }
        if (referee_.holds_questions()) referee_.answer_questions();
        if (queue_.empty()) look_after_the_end();
    } catch (...) {
        give_up(ended);
    }
    update_state();
    return moves_ != moves_before;
}

void Agenda::read_mail() {
    ++moves_;
    post_.read([this](const Packet& packet) {
        if (packet.label.kind == PacketKind::transfer) {
            transfers_.hear(packet);
        } else if (packet.label.kind == PacketKind::dispute) {
            referee_.hear(packet);
        } else {
            roll_call_.hear(packet);
        }
    });
    engine_.wake();
}

// Returns true if a verdict forbids the next call.
bool Agenda::stand_aside(Ended& ended) {
    const std::optional<Referee::Verdict>& verdict = referee_.verdict();
    if (!verdict) return false;
    if (queue_.empty() ? made_ < verdict->number && !is_closed_ && !breakdown_ && !switchboard_.is_leaving()
                       : queue_.front()->number_ < verdict->number) {
        return false;
    }
    if (!queue_.empty()) stop(*queue_.front());
    if (!has_stood_aside_ && transfers_.abandon()) {
        has_stood_aside_ = true;
        roll_call_.answer(~referee_.stamp().generation, [this] { all_stand_aside_ = true; });
    }
    if (all_stand_aside_ && !queue_.empty()) {
        has_failed_ = true;
        referee_.clear_digest();
        end_all(verdict->error, ended);
    }
    return true;
}

void Agenda::look_after_the_end() {
    if (!is_closed_ && !switchboard_.is_leaving()) return;
    if (referee_.holds_questions()) {
        engine_.raise(switchboard_.is_leaving() ? Board::Cause::left_early : Board::Cause::dropped_team);
    }
    if (referee_.verdict() && !has_failed_.exchange(true) && !breakdown_)
        report_lost("a collective", referee_.verdict()->error);
    while (when_all_closed_ && closings_heard_ == closings_answered_) {
        if (closings_heard_ == closings) return std::exchange(when_all_closed_, nullptr)();
        roll_call_.answer(RollCall::first_closing + closings_answered_++, [this] { ++closings_heard_; });
    }
}

void Agenda::end_first(Ended& ended, bool is_error_news) noexcept {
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
void Agenda::end_all(const std::exception_ptr& error, Ended& ended) noexcept {
    for (bool is_news = !breakdown_; !queue_.empty(); is_news = false) {
        stop(*queue_.front());
        queue_.front()->fail_with(error);
        end_first(ended, is_news);
    }
}

// The peers cannot be told through a transport that has just failed.
void Agenda::give_up(Ended& ended) noexcept {
    engine_.raise(Board::Cause::transport);
    engine_.halt_transports();
    break_down(std::current_exception(), ended);
}

void Agenda::break_down(const std::exception_ptr& error, Ended& ended) noexcept {
    if (!breakdown_) breakdown_ = error;
    referee_.clear_digest();
    end_all(error, ended);
    transfers_.abandon();
    update_state();
}

void Agenda::update_state() noexcept {
    const bool has_verdict = referee_.verdict().has_value();
    is_clear_ = queue_.empty() && !has_verdict && !breakdown_ && engine_.trace() == nullptr;
    const bool owes_answers = referee_.holds_questions() || (has_verdict && !has_failed_) ||
                              (when_all_closed_ && closings_heard_ == closings_answered_);
    is_busy_.store(!queue_.empty() || owes_answers, std::memory_order_relaxed);
}

std::int64_t Agenda::trace_time() const noexcept { return engine_.trace() == nullptr ? 0 : engine_.trace()->now(); }

void Agenda::trace(const Collective& work, std::int64_t begin, Trace::Category category) const noexcept {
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
