#include "base/health/stall_detector.hpp"

#include "base/fibers/wait_table.hpp"
#include "base/health/cpu_times.hpp"
#include "utils/at_scope_exit.hpp"
#include "utils/hash.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace tenon::base {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr nanoseconds time_between_updates = 20ms;

// A longer gap between two checks counts as only this much waiting: the thread has run a task, or the job was
// suspended.
constexpr nanoseconds longest_gap = 1s;

constexpr nanoseconds longest_collection = 10s;

std::optional<nanoseconds> limit_in(const params::Value& value) {
    return value.is_set && value.duration().count() > 0 ? std::optional(value.duration()) : std::nullopt;
}

bool may_wait_for_tasks(Activity activity) {
    return activity == Activity::future || activity == Activity::mutex || activity == Activity::tasks ||
           activity == Activity::closing || activity == Activity::retirement || activity == Activity::shutdown;
}

// Identifies a collective call in the same way on all ranks. Never 0.
std::uint64_t subject_of(const UnfinishedCall& call) { return utils::mix(utils::mix(1, call.team), call.call) | 1; }

// Returns the collective call that a wait is for, or null. What a future depends on is not known, so such a wait is
// attributed to one unfinished call, and to the same one until that ends.
const UnfinishedCall* awaited_call(const Wait& what, const LongWait& long_wait, std::span<const UnfinishedCall> calls) {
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

// Updates how long a wait has lasted, and how long it has been stalled. A blocking collective is stalled all the time,
// since no work of this rank makes a missing rank arrive. Any other wait counts as progressing while the rank works.
void update_timers(LongWait& long_wait, nanoseconds gap, const Wait& what, std::uint64_t subject,
                   std::uint64_t handled) {
    const nanoseconds cpu_time = CpuTimes::now().of_other_threads.time;
    const bool computes =
        cpu_time - std::exchange(long_wait.cpu_time, cpu_time) > gap / 4 && may_wait_for_tasks(what.activity);
    const bool has_handled = std::exchange(long_wait.handled, handled) != handled;
    const bool has_run_tasks = std::exchange(long_wait.has_run_tasks, false);
    const bool has_new_subject = std::exchange(long_wait.subject, subject) != subject;
    for (nanoseconds* total : {&long_wait.waited, &long_wait.stalled}) *total += std::min(gap, longest_gap);
    // The whole gap in which the rank has worked is left out of the stall, since a busy rank may check only once a
    // second.
    if (what.step == 0 && (computes || has_handled || has_run_tasks || has_new_subject)) {
        long_wait.stalled = {};
        long_wait.is_reported = false;
    }
}

WaitInfo::Pending pending_in(const UnfinishedCall& call) {
    return {{call.team, call.call},
            static_cast<std::uint64_t>(call.group->size()),
            decltype(WaitInfo::Pending::components)::of(call.components)};
}

}  // namespace

StallDetector::StallDetector(Bootstrap& bootstrap, Engine& engine, TeamDispatcher& team_dispatcher,
                             MailboxTable& mailbox_table, TwoSided& two_sided, const FailureDetector& failure_detector,
                             const params::Registry& parameters, std::string transports)
    : bootstrap_(bootstrap),
      engine_(engine),
      control_block_(engine.control_block()),
      team_dispatcher_(team_dispatcher),
      mailbox_table_(mailbox_table),
      two_sided_(two_sided),
      failure_detector_(failure_detector),
      transports_(std::move(transports)),
      warning_(limit_in(parameters["stall_warning"])),
      timeout_(limit_in(parameters["stall_timeout"])) {
    engine.attach(*this);
}

void StallDetector::check(const Wait& what, LongWait& long_wait) {
    const Clock::time_point now = Clock::now();
    if (now - long_wait.last_check < time_between_updates || control_block_.has_failure()) return;
    const std::vector<UnfinishedCall> calls = team_dispatcher_.unfinished();
    const UnfinishedCall* const call = awaited_call(what, long_wait, calls);
    const MailboxTable::Tally tally = mailbox_table_.tally();
    update_timers(long_wait, now - std::exchange(long_wait.last_check, now), what,
                  call == nullptr ? 0 : subject_of(*call), tally.handled);

    Stall stall{bootstrap_.proc_info().rank,
                bootstrap_.proc_info().size,
                {},
                call != nullptr ? describe(*call) : describe(what),
                call,
                calls,
                transports_};
    const std::string unmatched = two_sided_.describe_unmatched();
    const std::string tasks = describe_tasks();
    {
        const std::scoped_lock lock(mutex_);
        wait_info_.wait = decltype(wait_info_.wait)::of(stall.wait);
        wait_info_.unmatched = decltype(wait_info_.unmatched)::of(unmatched);
        wait_info_.tasks = decltype(wait_info_.tasks)::of(tasks);
        wait_info_.waited = long_wait.waited;
        wait_info_.polled_at = now;
        wait_info_.pending = call != nullptr ? pending_in(*call) : WaitInfo::Pending{};
        publish(calls, tally);
    }
    if (timeout_ && long_wait.stalled >= *timeout_) {
        stall.limit = *timeout_;
        control_block_.raise(stall.rank, NodeControlBlock::Cause::stalled,
                             "stall_timeout: " + report(stall, collect_statuses(nullptr).value()));
    } else if (warning_ && long_wait.stalled >= *warning_ && !long_wait.is_reported) {
        stall.limit = *warning_;
        warn(stall, long_wait);
    }
}

std::string StallDetector::describe_overdue(std::optional<std::uint64_t> team, nanoseconds limit) {
    const std::vector<UnfinishedCall> calls = team_dispatcher_.unfinished();
    const auto found = std::ranges::find_if(calls, [&](const UnfinishedCall& call) {
        return (call.team & ~(WireTag::pacer_bit | WireTag::dup_bit)) == team;
    });
    const UnfinishedCall* const call = found == calls.end() ? nullptr : &*found;
    const std::string vague = team ? "a collective" : "a send or receive";
    const Stall stall{bootstrap_.proc_info().rank,
                      bootstrap_.proc_info().size,
                      limit,
                      call != nullptr ? describe(*call) : vague,
                      call,
                      calls};
    const std::string unmatched = two_sided_.describe_unmatched();
    const MailboxTable::Tally tally = mailbox_table_.tally();
    const auto show = [&](std::string_view text) {
        const std::scoped_lock lock(mutex_);
        wait_info_.unmatched = decltype(wait_info_.unmatched)::of(text);
        publish(calls, tally);
    };
    show(unmatched);
    const std::vector<RankStatus> statuses = collect_statuses(nullptr).value();
    show("");
    return report(stall, statuses);
}

// Describing tens of thousands of tasks takes milliseconds, so it gets at most a fiftieth of the time.
std::string StallDetector::describe_tasks() {
    const std::scoped_lock lock(mutex_);
    const Clock::time_point now = Clock::now();
    if (now < next_description_) return tasks_;
    tasks_ = describe_waiting_tasks(engine_);
    if (const std::string shortage = engine_.shortage_of_stacks(); !shortage.empty()) tasks_ = shortage + ". " + tasks_;
    next_description_ = now + 50 * (Clock::now() - now);
    return tasks_;
}

void StallDetector::end(const LongWait& long_wait) noexcept {
    if (long_wait.waited.count() == 0) return;
    const std::scoped_lock lock(mutex_);
    wait_info_.wait = {};
    wait_info_.unmatched = {};
    wait_info_.tasks = {};
    wait_info_.waited = {};
    wait_info_.pending = {};
    control_block_.publish(wait_info_);
}

void StallDetector::check_in_passing() {
    const Clock::time_point now = Clock::now();
    if (now - last_background_check_ < time_between_updates) return;
    last_background_check_ = now;
    const std::vector<UnfinishedCall> calls = team_dispatcher_.unfinished();
    const MailboxTable::Tally tally = mailbox_table_.tally();
    const std::scoped_lock lock(mutex_);
    publish(calls, tally);
}

std::string StallDetector::host_of(int rank) {
    const std::scoped_lock lock(mutex_);
    if (!hosts_.contains(rank)) hosts_.emplace(rank, bootstrap_.host_of(rank));
    return hosts_.at(rank);
}

// Writes this rank's WaitInfo to the NodeControlBlock. The caller holds `mutex_`.
void StallDetector::publish(std::span<const UnfinishedCall> calls, const MailboxTable::Tally& tally) {
    auto& arrivals = wait_info_.arrivals;
    const auto note = [&](std::uint64_t team, std::uint64_t last_made) {
        const auto is_same_team = [&](WaitInfo::Arrival one) { return one.team == team && one.call != 0; };
        auto* const known = std::ranges::find_if(arrivals, is_same_team);
        if (known != arrivals.end()) {
            known->call = std::max(known->call, last_made);
        } else if (last_made != 0) {
            arrivals.at(next_arrival_++ % arrivals.size()) = {team, last_made};
        }
    };
    for (const auto& [team, last_made] : team_dispatcher_.take_probed()) note(team, last_made);
    for (const UnfinishedCall& call : calls) note(call.team, call.last_made);
    wait_info_.sent = tally.sent;
    wait_info_.handled = tally.handled;
    control_block_.publish(wait_info_);
}

// Whether an earlier report already explains this wait. Waits that are held up by the same rank are for the same call,
// or have begun well before that report.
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
    std::optional<std::vector<RankStatus>> statuses;
    {
        const utils::AtScopeExit done([&] { reports.is_inquiring = false; });
        if (covers(Clock::now() - reports.known.time.load(), reports.known.subject, long_wait)) return;
        statuses = collect_statuses(&long_wait);
        note(reports.known);
        if (statuses) note(reports.own);
    }
    if (statuses) bootstrap_.log(report(stall, *statuses));
}

// If a node with a higher number is collecting too, wait for it. Either it sees that this node is collecting and gives
// way, or it has already asked this node and will report.
std::optional<std::vector<RankStatus>> StallDetector::collect_statuses(const LongWait* long_wait) const {
    const Clock::time_point start = Clock::now();
    std::vector<RankStatus> statuses = control_block_.snapshot();
    for (int node = 0; node < failure_detector_.nodes() && Clock::now() < start + longest_collection &&
                       !control_block_.has_failure();) {
        const std::optional<FailureDetector::Snapshot> snapshot = failure_detector_.request_snapshot(node);
        if (snapshot && long_wait != nullptr) {
            const auto [since_last, subject, is_inquiring] = snapshot->reporting;
            if (covers(since_last, subject, *long_wait) || (is_inquiring != 0 && node < failure_detector_.own_node()))
                return std::nullopt;
            if (is_inquiring != 0) {
                std::this_thread::sleep_for(time_between_updates);
                continue;
            }
        }
        if (snapshot) statuses.insert(statuses.end(), snapshot->statuses.begin(), snapshot->statuses.end());
        ++node;
    }
    return statuses;
}

std::string StallDetector::report(const Stall& stall, std::span<const RankStatus> statuses) {
    return report_stall(stall, statuses, [this](int rank) { return host_of(rank); });
}

}  // namespace tenon::base
