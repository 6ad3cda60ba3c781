#include "base/oversight/idle_detector.hpp"

#include "utils/hash.hpp"

#include <algorithm>

namespace tenon::base {
namespace {

constexpr std::chrono::milliseconds time_between_samples{500};

// A loop that spends more than this on each of its polls is computing, and not waiting.
constexpr std::chrono::microseconds longest_idle_poll{5};

}  // namespace

IdleDetector::IdleDetector(Engine& engine, RollCall& of_world, Switchboard& switchboard, PostOffice& post_office,
                           TaskPool& tasks)
    : engine_(engine), roll_call_(of_world), switchboard_(switchboard), post_office_(post_office), tasks_(tasks) {
    engine.attach(*this);
}

// While a task is unfinished, only a wait inside a task speaks for the rank. The task may be reading a file.
void IdleDetector::look() {
    thread_local Sample last{};
    if (std::chrono::steady_clock::now() - last.time < time_between_samples) return;
    const Sample now = take_sample();
    if (!was_idle(std::exchange(last, now), now)) return restart();
    if (this_thread.depth != 0 || tasks_.is_idle()) answer();
}

void IdleDetector::restart() {
    has_worked_ = true;
    idle_waves_ = 0;
}

void IdleDetector::stop() {
    const std::scoped_lock lock(answering_);
    is_stopped_ = true;
}

IdleDetector::Sample IdleDetector::take_sample() const {
    const PostOffice::Tally messages = post_office_.tally();
    std::uint64_t work = reinterpret_cast<std::uintptr_t>(this);
    for (const std::uint64_t count : {this_thread.steps, messages.sent, messages.handled, switchboard_.digests().own})
        work = utils::mix(work, count);
    return {std::chrono::steady_clock::now(), utils::CpuTimes::now(), this_thread.polls, this_thread.loop_polls, work};
}

bool IdleDetector::was_idle(const Sample& before, const Sample& after) const {
    const std::chrono::nanoseconds little = (after.time - before.time) / 4;
    const std::uint64_t polls = std::max(after.polls - before.polls, after.loop_polls - before.loop_polls);
    const std::chrono::nanoseconds polling = longest_idle_poll * static_cast<std::int64_t>(polls);
    return after.work == before.work && after.cpu.of_other_threads - before.cpu.of_other_threads < little &&
           after.cpu.of_this_thread - before.cpu.of_this_thread < little + polling &&
           std::ranges::none_of(switchboard_.unfinished(), &UnfinishedCall::is_fetching);
}

void IdleDetector::answer() {
    const std::scoped_lock lock(answering_);
    if (is_stopped_ || has_answered_ || engine_.has_failure()) return;
    if (std::chrono::steady_clock::now() - last_wave_ended_.load() < time_between_samples / 2) return;
    has_answered_ = true;
    roll_call_.add_up(RollCall::first_wave + waves_++, has_worked_.exchange(false) ? 1 : 0,
                      [this](std::uint64_t working) {
                          idle_waves_ = working == 0 && !has_worked_ ? idle_waves_ + 1 : 0;
                          last_wave_ended_ = std::chrono::steady_clock::now();
                          has_answered_ = false;
                      });
}

}  // namespace tenon::base
