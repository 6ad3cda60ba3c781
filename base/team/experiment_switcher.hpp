#pragma once

#include "base/team/experiment_pairs.hpp"
#include "utils/polled_coroutine.hpp"

#include <chrono>
#include <cstdint>

namespace tenon::base {

class Experiment;
class TeamState;

/// Switches one team between the two sides of an experiment. All ranks count the team's barriers and collectives in the
/// same way, so they only need to synchronise when a count runs out. The caller holds the team's lock.
class SideSwitcher {
public:
    SideSwitcher(TeamState& team, Experiment& experiment) : team_(team), experiment_(experiment) {}
    SideSwitcher(const SideSwitcher&) = delete;
    SideSwitcher& operator=(const SideSwitcher&) = delete;
    ~SideSwitcher();

    /// Counts a call that is starting. If this returns true, that call must run `change_block` first.
    bool is_due() { return calls_until_sync_-- == 0; }
    utils::PolledCoroutine change_block();

private:
    TeamState& team_;
    Experiment& experiment_;
    CallBlock block_{};
    std::uint64_t calls_until_sync_ = 0;  // before the next `change_block`
    std::uint64_t calls_after_sync_ = 0;  // the calls of this block that are left after those
    std::chrono::steady_clock::time_point start_;
};

}  // namespace tenon::base
