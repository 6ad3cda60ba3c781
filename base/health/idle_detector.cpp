#include "base/health/idle_detector.hpp"

#include "base/fibers/wait_table.hpp"
#include "utils/hash.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace tenon::base {
namespace {

constexpr std::chrono::milliseconds time_between_samples{500};
constexpr int blocked_waves_until_giving_up = 20;

// A thread counts as computing if it uses more CPU time than its polls and wake-ups explain, by these limits. Its share
// of the elapsed time would not show that, since ranks may outnumber CPUs. The kernel accounts for other threads' time
// only at its timer ticks, so one tick is allowed too.
constexpr std::chrono::microseconds longest_idle_poll{5};
constexpr std::chrono::microseconds longest_idle_wake_up{200};
constexpr std::chrono::milliseconds longest_tick_of_kernel{10};

// The low half of a wave's sum counts the ranks that have worked, and the high half those that are not blocked.
constexpr std::uint64_t not_blocked = std::uint64_t{1} << 32;

bool has_computed(CpuTimes::Use before, CpuTimes::Use after, std::uint64_t polls) {
    return after.time - before.time > longest_tick_of_kernel + longest_idle_wake_up * (after.sleeps - before.sleeps) +
                                          longest_idle_poll * static_cast<std::int64_t>(polls);
}

}  // namespace

IdleDetector::IdleDetector(Engine& engine, AsyncBarrier& of_world, TeamDispatcher& team_dispatcher,
                           MailboxTable& mailbox_table, Rendezvous& rendezvous, TwoSided& two_sided, TaskPool& tasks)
    : engine_(engine),
      async_barrier_(of_world),
      team_dispatcher_(team_dispatcher),
      mailbox_table_(mailbox_table),
      rendezvous_(rendezvous),
      two_sided_(two_sided),
      tasks_(tasks) {
    engine.attach(*this);
}

// An unfinished task may be busy outside Tenon, for example reading a file. So while there are tasks, the rank is idle
// only if one of them polls, or waits for something other than a task.
void IdleDetector::check(Activity activity) {
    thread_local Sample last{};
    if (Clock::now() - last.time < time_between_samples) return;
    const Sample now = take_sample(activity);
    if (!was_idle(activity, std::exchange(last, now), now)) return restart();
    if (activity != Activity::none && thread_identity() == first_thread_) last_seen_blocked_ = now.time;
    if (may_give_up_ && blocked_waves_ >= blocked_waves_until_giving_up)
        return engine_.raise(NodeControlBlock::Cause::gave_up);
    const std::string shortage = engine_.shortage_of_stacks();
    if (is_job_idle_ && !shortage.empty()) return engine_.raise(NodeControlBlock::Cause::limit, shortage);
    const bool awaits_event = is_in_task() && activity != Activity::future && activity != Activity::mutex;
    if (awaits_event || tasks_.is_idle() || !shortage.empty() || has_task_that_awaits_event(engine_)) join_wave();
}

void IdleDetector::restart() {
    has_worked_ = true;
    is_job_idle_ = false;
    blocked_waves_ = 0;
}

void IdleDetector::stop() {
    const std::scoped_lock lock(wave_mutex_);
    is_stopped_ = true;
}

// Gets that a wait's predicate makes are part of that wait, so transfers count as work only in a polling loop.
IdleDetector::Sample IdleDetector::take_sample(Activity activity) const {
    const MailboxTable::Tally messages = mailbox_table_.tally();
    const std::uint64_t steps = this_thread.steps + (activity == Activity::none ? this_thread.transfers : 0);
    std::uint64_t work{reinterpret_cast<std::uintptr_t>(this)};
    for (const std::uint64_t count :
         {steps, messages.sent, messages.handled, two_sided_.receiver().arrivals(), team_dispatcher_.digests().own})
        work = utils::mix(work, count);
    return {Clock::now(), CpuTimes::now(), this_thread.polls, this_thread.loop_polls, work};
}

// A waiting thread computes only to advance a collective, so its own CPU time is ignored if none is unfinished.
bool IdleDetector::was_idle(Activity activity, const Sample& before, const Sample& after) const {
    if (after.work != before.work || rendezvous_.is_receiving() ||
        has_computed(before.cpu.of_other_threads, after.cpu.of_other_threads, 0))
        return false;
    if (activity != Activity::none && team_dispatcher_.unfinished().empty()) return true;
    const std::uint64_t polls = std::max(after.polls - before.polls, after.loop_polls - before.loop_polls);
    return !has_computed(before.cpu.of_this_thread, after.cpu.of_this_thread, polls);
}

void IdleDetector::join_wave() {
    const std::scoped_lock lock(wave_mutex_);
    const Clock::time_point now = Clock::now();
    if (is_stopped_ || has_joined_wave_ || engine_.has_failure() ||
        now - last_wave_ended_.load() < time_between_samples / 2)
        return;
    has_joined_wave_ = true;
    const bool is_blocked = now - last_seen_blocked_.load() < 2 * time_between_samples;
    async_barrier_.arrive_and_sum(AsyncBarrier::first_wave + waves_++,
                                  (has_worked_.exchange(false) ? 1 : 0) + (is_blocked ? 0 : not_blocked),
                                  [this](std::uint64_t sum) { end_wave(sum); });
}

void IdleDetector::end_wave(std::uint64_t sum) {
    is_job_idle_ = sum % not_blocked == 0 && !has_worked_;
    blocked_waves_ = is_job_idle_ && sum == 0 ? blocked_waves_ + 1 : 0;
    if (is_job_idle_) two_sided_.receiver().unblock_all();
    last_wave_ended_ = Clock::now();
    has_joined_wave_ = false;
}

}  // namespace tenon::base
