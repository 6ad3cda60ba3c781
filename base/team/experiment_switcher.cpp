#include "base/team/experiment_switcher.hpp"

#include "base/team/team_state.hpp"

namespace tenon::base {
namespace {

// A program's calls may come a million times a second in one phase, and a hundred in the next.
constexpr std::uint64_t most_calls_unwatched = 1024;

}  // namespace

// On rank 0. It has no calls if this stint goes on.
CallBlock SideSwitcher::choose_next(bool is_world) {
    const Experiment::Seconds taken = std::chrono::steady_clock::now() - start_;
    if (beyond_ != 0 && !experiment_.is_overdue(taken)) return {};
    if (!is_world) return experiment_.next_for_another_team({block_.side, block_.calls - beyond_}, taken);
    return beyond_ != 0 ? experiment_.start_over() : experiment_.next_for_world(block_, taken);
}

// A block is timed up to the end of the meeting, when every rank has done its part.
utils::PolledCoroutine SideSwitcher::change_block() {
    using Clock = std::chrono::steady_clock;
    const bool is_world = team_.group().is_world();
    CallBlock next = team_.rank() == 0 ? choose_next(is_world) : CallBlock{};
    std::array words = {next.side, next.calls};
    co_await control_allreduce(team_.coll_queue().transfers(), team_.group(), words,
                               [](std::uint64_t a, std::uint64_t b) { return a | b; });
    next = {words[0], words[1]};

    if (next.calls != 0) {
        if (is_world) experiment_.change_block(block_, Clock::now() - start_, next);
        if (next.side != block_.side) team_.swap_components();
        block_ = next;
        beyond_ = next.calls;
        start_ = Clock::now();
    }
    const std::uint64_t leg = beyond_ == CallBlock::for_good ? beyond_ : std::min(beyond_, most_calls_unwatched);
    beyond_ -= leg;
    left_ = leg - 1;
}

}  // namespace tenon::base
