#include "base/experiment/steering.hpp"

#include "base/runtime/job.hpp"

namespace tenon::base {
namespace {

// A program's calls may come a million times a second in one phase, and a hundred in the next.
constexpr std::uint64_t most_calls_unwatched = 1024;

}  // namespace

// On rank 0. It has no calls if this stint goes on.
Stint Steering::choose_next(bool is_world) {
    const Experiment::Seconds taken = std::chrono::steady_clock::now() - start_;
    if (beyond_ != 0 && !experiment_.is_overdue(taken)) return {};
    if (!is_world) return experiment_.next_for_another_team({stint_.side, stint_.calls - beyond_}, taken);
    return beyond_ != 0 ? experiment_.start_over() : experiment_.next_for_world(stint_, taken);
}

// A block is timed up to the end of the meeting, when every rank has done its part.
utils::Routine Steering::change_stint() {
    using Clock = std::chrono::steady_clock;
    const bool is_world = &team_ == team_.job().world().get();
    Stint next = team_.rank() == 0 ? choose_next(is_world) : Stint{};
    std::array words = {next.side, next.calls};
    co_await meet(team_.agenda().transfers(), team_.members(), words,
                  [](std::uint64_t a, std::uint64_t b) { return a | b; });
    next = {words[0], words[1]};

    if (next.calls != 0) {
        if (is_world) experiment_.change_block(stint_, Clock::now() - start_, next);
        if (next.side != stint_.side) team_.swap_components();
        stint_ = next;
        beyond_ = next.calls;
        start_ = Clock::now();
    }
    const std::uint64_t leg = beyond_ == Stint::for_good ? beyond_ : std::min(beyond_, most_calls_unwatched);
    beyond_ -= leg;
    left_ = leg - 1;
}

}  // namespace tenon::base
