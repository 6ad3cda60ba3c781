#include "base/health/stall_detector.hpp"

#include "base/health/cpu_times.hpp"
#include "utils/at_scope_exit.hpp"
#include "utils/hash.hpp"

#include <thread>

namespace tenon::base {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr nanoseconds time_between_notices = 20ms;

// A longer gap between two looks is no waiting: the thread has run a task, or the job was suspended.
constexpr nanoseconds longest_gap = 1s;

constexpr nanoseconds longest_census = 10s;

std::optional<nanoseconds> limit_in(const params::Value& value) {
    return value.is_set && value.duration().count() > 0 ? std::optional(value.duration()) : std::nullopt;
}

bool may_wait_for_tasks(Activity activity) {
    return activity == Activity::future || activity == Activity::closing || activity == Activity::retirement ||
           activity == Activity::shutdown;
}

std::uint64_t subject_of(const UnfinishedCall& call) { return utils::mix(utils::mix(1, call.team), call.call) | 1; }

// What a future depends on is not known, so its wait stays with one call for as long as that is unfinished.
const UnfinishedCall* call_behind(const Wait& what, const LongWait& long_wait, std::span<const UnfinishedCall> calls) {
    if (what.step == 0 && (!may_wait_for_tasks(what.activity) || calls.empty())) return nullptr;
    const auto first_that = [&](auto holds) {
        const auto found = std::ranges::find_if(calls, holds);
        return found == calls.end() ? nullptr : &*found;
    };
    if (what.step != 0) return first_that([&](const UnfinishedCall& call) { return call.team == what.team; });
    if (const auto* same =
            first_that([&](const UnfinishedCall& call) { return subject_of(call) == long_wait.subject; }))
        return same;
    const UnfinishedCall* const named = first_that([](const UnfinishedCall& call) { return !call.lacking.empty(); });
    return named != nullptr ? named : &calls.front();
}

// Nothing that this rank does brings a missing rank to the collective that it blocks in. Other waits get on while it
// works.
void keep_time(LongWait& long_wait, nanoseconds gap, const Wait& what, std::uint64_t subject, std::uint64_t handled) {
    const nanoseconds cpu_time = CpuTimes::now().of_other_threads.time;
    const bool computes =
        cpu_time - std::exchange(long_wait.cpu_time, cpu_time) > gap / 4 && may_wait_for_tasks(what.activity);
    const bool has_handled = std::exchange(long_wait.handled, handled) != handled;
    const bool has_run_tasks = std::exchange(long_wait.has_run_tasks, false);
    const bool has_new_subject = std::exchange(long_wait.subject, subject) != subject;
    for (nanoseconds* total : {&long_wait.waited, &long_wait.stalled}) *total += std::min(gap, longest_gap);
    // The gap in which it has got on is no part of a stall: a busy rank may look only once a second.
    if (what.step == 0 && (computes || has_handled || has_run_tasks || has_new_subject)) {
        long_wait.stalled = {};
        long_wait.is_reported = false;
    }
}

}  // namespace

StallDetector::StallDetector(Bootstrap& bootstrap, Engine& engine, TeamDispatcher& team_dispatcher,
                             MailboxTable& mailbox_table, const FailureDetector& failure_detector,
                             const params::Registry& parameters)
    : bootstrap_(bootstrap),
      control_block_(engine.control_block()),
      team_dispatcher_(team_dispatcher),
      mailbox_table_(mailbox_table),
      failure_detector_(failure_detector),
      warning_(limit_in(parameters["stall_warning"])),
      timeout_(limit_in(parameters["stall_timeout"])) {
    engine.attach(*this);
}

void StallDetector::check(const Wait& what, LongWait& long_wait) {
    const Clock::time_point now = Clock::now();
    if (now - long_wait.last_look < time_between_notices || control_block_.has_failure()) return;
    const std::vector<UnfinishedCall> calls = team_dispatcher_.unfinished();
    const UnfinishedCall* const call = call_behind(what, long_wait, calls);
    const MailboxTable::Tally tally = mailbox_table_.tally();
    keep_time(long_wait, now - std::exchange(long_wait.last_look, now), what, call == nullptr ? 0 : subject_of(*call),
              tally.handled);

    Stall stall{bootstrap_.proc_info().rank,
                bootstrap_.proc_info().size,
                {},
                call != nullptr ? describe(*call) : name_of(what.activity),
                call,
                calls};
    {
        const std::scoped_lock lock(mutex_);
        notice_.wait = decltype(notice_.wait)::of(stall.wait);
        notice_.waited = long_wait.waited;
        post(calls, tally);
    }
    if (timeout_ && long_wait.stalled >= *timeout_) {
        stall.limit = *timeout_;
        control_block_.raise(stall.rank, NodeControlBlock::Cause::stalled,
                             "stall_timeout: " + report(stall, take_census(nullptr).value()));
    } else if (warning_ && long_wait.stalled >= *warning_ && !long_wait.is_reported) {
        stall.limit = *warning_;
        warn(stall, long_wait);
    }
}

void StallDetector::end(const LongWait& long_wait) noexcept {
    if (long_wait.waited.count() == 0) return;
    const std::scoped_lock lock(mutex_);
    notice_.wait = {};
    notice_.waited = {};
    control_block_.post(notice_);
}

void StallDetector::check_in_passing() {
    const Clock::time_point now = Clock::now();
    if (now - last_passing_look_ < time_between_notices) return;
    last_passing_look_ = now;
    const std::vector<UnfinishedCall> calls = team_dispatcher_.unfinished();
    const MailboxTable::Tally tally = mailbox_table_.tally();
    const std::scoped_lock lock(mutex_);
    post(calls, tally);
}

std::string StallDetector::host_of(int rank) {
    const std::scoped_lock lock(mutex_);
    if (!hosts_.contains(rank)) hosts_.emplace(rank, bootstrap_.host_of(rank));
    return hosts_.at(rank);
}

void StallDetector::post(std::span<const UnfinishedCall> calls, const MailboxTable::Tally& tally) {
    auto& arrivals = notice_.arrivals;
    for (const UnfinishedCall& call : calls) {
        const auto is_its = [&](WaitInfo::Arrival one) { return one.team == call.team && one.call != 0; };
        auto* const known = std::ranges::find_if(arrivals, is_its);
        (known != arrivals.end() ? *known : arrivals.at(next_arrival_++ % arrivals.size())) = {call.team,
                                                                                               call.last_made};
    }
    notice_.sent = tally.sent;
    notice_.handled = tally.handled;
    control_block_.post(notice_);
}

// Waits that pile up behind one rank begin at about the same time, or are for the same call.
bool StallDetector::covers(nanoseconds since_report, std::uint64_t subject, const LongWait& long_wait) const {
    return (subject != 0 && subject == long_wait.subject) || long_wait.stalled - since_report >= *warning_ / 2;
}

void StallDetector::warn(const Stall& stall, LongWait& long_wait) {
    NodeControlBlock::Reports& reports = control_block_.reports();
    if (reports.is_inquiring.exchange(true)) return;
    const auto note = [&](NodeControlBlock::Report& report) {
        report.subject = long_wait.subject;
        report.time = Clock::now();
    };
    long_wait.is_reported = true;
    std::optional<std::vector<RankStatus>> census;
    {
        const utils::AtScopeExit done([&] { reports.is_inquiring = false; });
        if (covers(Clock::now() - reports.known.time.load(), reports.known.subject, long_wait)) return;
        census = take_census(&long_wait);
        note(reports.known);
        if (census) note(reports.own);
    }
    if (census) bootstrap_.log(report(stall, *census));
}

// A higher node that is inquiring too either sees that this one is and gives way, or has passed it and will report.
std::optional<std::vector<RankStatus>> StallDetector::take_census(const LongWait* long_wait) const {
    const Clock::time_point start = Clock::now();
    std::vector<RankStatus> census = control_block_.census();
    for (int node = 0;
         node < failure_detector_.nodes() && Clock::now() < start + longest_census && !control_block_.has_failure();) {
        const std::optional<FailureDetector::Answer> answer = failure_detector_.ask(node);
        if (answer && long_wait != nullptr) {
            const auto [since_last, subject, is_inquiring] = answer->reporting;
            if (covers(since_last, subject, *long_wait) || (is_inquiring != 0 && node < failure_detector_.own_node()))
                return std::nullopt;
            if (is_inquiring != 0) {
                std::this_thread::sleep_for(time_between_notices);
                continue;
            }
        }
        if (answer) census.insert(census.end(), answer->census.begin(), answer->census.end());
        ++node;
    }
    return census;
}

std::string StallDetector::report(const Stall& stall, std::span<const RankStatus> census) {
    return report_stall(stall, census, [this](int rank) { return host_of(rank); });
}

}  // namespace tenon::base
