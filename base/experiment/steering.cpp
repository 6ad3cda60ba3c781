#include "base/experiment/steering.hpp"

#include "base/runtime/job.hpp"

namespace tenon::base {

// A block is timed up to the end of the meeting, when every rank has done its part.
utils::Routine Steering::change_stint() {
    using Clock = std::chrono::steady_clock;
    const bool is_world = &team_ == team_.job().world().get();
    Stint next{};
    if (team_.rank() == 0) {
        const Experiment::Seconds taken = Clock::now() - start_;
        next = is_world ? experiment_.next_for_world(stint_, taken) : experiment_.next_for_another_team(stint_, taken);
    }
    std::array words = {next.side, next.calls};
    co_await meet(team_.agenda().transfers(), team_.members(), words,
                  [](std::uint64_t a, std::uint64_t b) { return a | b; });
    next = {words[0], words[1]};

    if (is_world) experiment_.change_block(stint_, Clock::now() - start_, next);
    if (next.side != stint_.side) team_.swap_components();
    stint_ = next;
    left_ = next.calls - 1;
    start_ = Clock::now();
}

}  // namespace tenon::base
