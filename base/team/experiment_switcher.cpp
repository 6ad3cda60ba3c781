#include "base/team/experiment_switcher.hpp"

#include "base/team/team_state.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>

namespace tenon::base {
namespace {

// Rank 0 checks at least this often whether a block is overdue. A program may make a million calls a second in one
// phase, and a hundred in the next.
constexpr std::uint64_t most_calls_unwatched = 1024;

}  // namespace

// Called on rank 0. Returns a block of 0 calls if the current block should go on.
CallBlock SideSwitcher::choose_next(bool is_world) {
    const Experiment::Seconds taken = std::chrono::steady_clock::now() - start_;
    if (calls_after_sync_ != 0 && !experiment_.is_overdue(taken)) return {};
    if (!is_world) return experiment_.next_for_another_team({block_.side, block_.calls - calls_after_sync_}, taken);
    return calls_after_sync_ != 0 ? experiment_.start_over() : experiment_.next_for_world(block_, taken);
}

// Rank 0's choice reaches the others in a control allreduce. A block is timed up to the end of that allreduce, when
// every rank has finished the block's calls.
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
        calls_after_sync_ = next.calls;
        start_ = Clock::now();
    }
    const std::uint64_t interval =
        calls_after_sync_ == CallBlock::endless ? calls_after_sync_ : std::min(calls_after_sync_, most_calls_unwatched);
    calls_after_sync_ -= interval;
    calls_until_sync_ = interval - 1;
}

}  // namespace tenon::base
