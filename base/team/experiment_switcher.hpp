#pragma once

#include "base/team/experiment.hpp"
#include "utils/polled_coroutine.hpp"

namespace tenon::base {

/// Takes a team from one side of an experiment to the other. All ranks count its barriers and collectives alike, so
/// they seldom need to meet. It is used under the team's lock.
class SideSwitcher {
public:
    SideSwitcher(TeamState& team, Experiment& experiment) : team_(team), experiment_(experiment) {}

    /// Counts a call that starts. If it returns true, `change_block` must come first in that call.
    bool is_due() { return left_-- == 0; }
    utils::PolledCoroutine change_block();

private:
    CallBlock choose_next(bool is_world);

    TeamState& team_;
    Experiment& experiment_;
    CallBlock block_{};
    std::uint64_t left_ = 0;    // calls until the next meeting
    std::uint64_t beyond_ = 0;  // and those of the stint after it
    std::chrono::steady_clock::time_point start_;
};

}  // namespace tenon::base
