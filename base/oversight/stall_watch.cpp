#include "base/oversight/stall_watch.hpp"

#include "utils/at_scope_exit.hpp"
#include "utils/cpu_times.hpp"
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
const UnfinishedCall* call_behind(const Wait& what, const Vigil& vigil, std::span<const UnfinishedCall> calls) {
    if (what.step == 0 && (!may_wait_for_tasks(what.activity) || calls.empty())) return nullptr;
    const auto first_that = [&](auto holds) {
        const auto found = std::ranges::find_if(calls, holds);
        return found == calls.end() ? nullptr : &*found;
    };
    if (what.step != 0) return first_that([&](const UnfinishedCall& call) { return call.team == what.team; });
    if (const auto* same = first_that([&](const UnfinishedCall& call) { return subject_of(call) == vigil.subject; }))
        return same;
    const UnfinishedCall* const named = first_that([](const UnfinishedCall& call) { return !call.lacking.empty(); });
    return named != nullptr ? named : &calls.front();
}

// Nothing that this rank does brings a missing rank to the collective that it blocks in. Other waits get on while it
// works.
void keep_time(Vigil& vigil, nanoseconds gap, const Wait& what, std::uint64_t subject, std::uint64_t handled) {
    const nanoseconds cpu_time = utils::CpuTimes::now().of_other_threads.time;
    const bool computes =
        cpu_time - std::exchange(vigil.cpu_time, cpu_time) > gap / 4 && may_wait_for_tasks(what.activity);
    const bool has_handled = std::exchange(vigil.handled, handled) != handled;
    const bool has_run_tasks = std::exchange(vigil.has_run_tasks, false);
    const bool has_new_subject = std::exchange(vigil.subject, subject) != subject;
    for (nanoseconds* total : {&vigil.waited, &vigil.stalled}) *total += std::min(gap, longest_gap);
    // The gap in which it has got on is no part of a stall: a busy rank may look only once a second.
    if (what.step == 0 && (computes || has_handled || has_run_tasks || has_new_subject)) {
        vigil.stalled = {};
        vigil.is_reported = false;
    }
}

}  // namespace

StallWatch::StallWatch(Bootstrap& bootstrap, Engine& engine, Switchboard& switchboard, PostOffice& post_office,
                       const Lookout& lookout, const params::Registry& parameters)
    : bootstrap_(bootstrap),
      board_(engine.board()),
      switchboard_(switchboard),
      post_office_(post_office),
      lookout_(lookout),
      warning_(limit_in(parameters["stall_warning"])),
      timeout_(limit_in(parameters["stall_timeout"])) {
    engine.attach(*this);
}

void StallWatch::look(const Wait& what, Vigil& vigil) {
    const Clock::time_point now = Clock::now();
    if (now - vigil.last_look < time_between_notices || board_.has_failure()) return;
    const std::vector<UnfinishedCall> calls = switchboard_.unfinished();
    const UnfinishedCall* const call = call_behind(what, vigil, calls);
    const PostOffice::Tally tally = post_office_.tally();
    keep_time(vigil, now - std::exchange(vigil.last_look, now), what, call == nullptr ? 0 : subject_of(*call),
              tally.handled);

    Stall stall{bootstrap_.place().rank,
                bootstrap_.place().size,
                {},
                call != nullptr ? describe(*call) : name_of(what.activity),
                call,
                calls};
    {
        const std::scoped_lock lock(mutex_);
        notice_.wait = decltype(notice_.wait)::of(stall.wait);
        notice_.waited = vigil.waited;
        post(calls, tally);
    }
    if (timeout_ && vigil.stalled >= *timeout_) {
        stall.limit = *timeout_;
        board_.raise(stall.rank, Board::Cause::stalled,
                     "stall_timeout: " + report(stall, take_census(nullptr).value()));
    } else if (warning_ && vigil.stalled >= *warning_ && !vigil.is_reported) {
        stall.limit = *warning_;
        warn(stall, vigil);
    }
}

void StallWatch::end(const Vigil& vigil) noexcept {
    if (vigil.waited.count() == 0) return;
    const std::scoped_lock lock(mutex_);
    notice_.wait = {};
    notice_.waited = {};
    board_.post(notice_);
}

void StallWatch::look_in_passing() {
    const Clock::time_point now = Clock::now();
    if (now - last_passing_look_ < time_between_notices) return;
    last_passing_look_ = now;
    const std::vector<UnfinishedCall> calls = switchboard_.unfinished();
    const PostOffice::Tally tally = post_office_.tally();
    const std::scoped_lock lock(mutex_);
    post(calls, tally);
}

std::string StallWatch::host_of(int rank) {
    const std::scoped_lock lock(mutex_);
    if (!hosts_.contains(rank)) hosts_.emplace(rank, bootstrap_.host_of(rank));
    return hosts_.at(rank);
}

void StallWatch::post(std::span<const UnfinishedCall> calls, const PostOffice::Tally& tally) {
    auto& arrivals = notice_.arrivals;
    for (const UnfinishedCall& call : calls) {
        const auto is_its = [&](Notice::Arrival one) { return one.team == call.team && one.call != 0; };
        auto* const known = std::ranges::find_if(arrivals, is_its);
        (known != arrivals.end() ? *known : arrivals.at(next_arrival_++ % arrivals.size())) = {call.team,
                                                                                               call.last_made};
    }
    notice_.sent = tally.sent;
    notice_.handled = tally.handled;
    board_.post(notice_);
}

// Waits that pile up behind one rank begin at about the same time, or are for the same call.
bool StallWatch::covers(nanoseconds since_report, std::uint64_t subject, const Vigil& vigil) const {
    return (subject != 0 && subject == vigil.subject) || vigil.stalled - since_report >= *warning_ / 2;
}

void StallWatch::warn(const Stall& stall, Vigil& vigil) {
    Board::Reports& reports = board_.reports();
    if (reports.is_inquiring.exchange(true)) return;
    const auto note = [&](Board::Report& report) {
        report.subject = vigil.subject;
        report.time = Clock::now();
    };
    vigil.is_reported = true;
    std::optional<std::vector<Sighting>> census;
    {
        const utils::AtScopeExit done([&] { reports.is_inquiring = false; });
        if (covers(Clock::now() - reports.known.time.load(), reports.known.subject, vigil)) return;
        census = take_census(&vigil);
        note(reports.known);
        if (census) note(reports.own);
    }
    if (census) bootstrap_.log(report(stall, *census));
}

// A higher node that is inquiring too either sees that this one is and gives way, or has passed it and will report.
std::optional<std::vector<Sighting>> StallWatch::take_census(const Vigil* vigil) const {
    const Clock::time_point start = Clock::now();
    std::vector<Sighting> census = board_.census();
    for (int node = 0; node < lookout_.nodes() && Clock::now() < start + longest_census && !board_.has_failure();) {
        const std::optional<Lookout::Answer> answer = lookout_.ask(node);
        if (answer && vigil != nullptr) {
            const auto [since_last, subject, is_inquiring] = answer->reporting;
            if (covers(since_last, subject, *vigil) || (is_inquiring != 0 && node < lookout_.own_node()))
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

std::string StallWatch::report(const Stall& stall, std::span<const Sighting> census) {
    return report_stall(stall, census, [this](int rank) { return host_of(rank); });
}

}  // namespace tenon::base
