// Works around a deadlock in the PMIx plugin of Slurm, seen in 22.05.
//
// It occurs in a step of two nodes that leaves out the first node of its allocation. If both nodes enter their first
// fence at the same moment, their daemons never open the direct connection that all later fences use, and those never
// end. The ranks cannot talk to each other yet, so the two nodes take turns by the clock.
#pragma once

#include "utils/environment.hpp"

#include <chrono>
#include <thread>

namespace tenon::base {

/// Call it before a rank's first fence. In a step that may deadlock, it sleeps until this node's turn.
inline void stagger_first_fence(const utils::Environment& environment, bool is_on_first_node) {
    const auto value = [&](const char* name) { return utils::value_of(environment, name); };
    if (value("SLURM_STEP_NUM_NODES") != "2" || value("SLURM_STEP_NODELIST") == value("SLURM_JOB_NODELIST")) return;
    // Far longer than a message between the daemons takes, and than the clocks of a cluster differ.
    constexpr std::chrono::milliseconds turn(300);
    const auto now = std::chrono::system_clock::now().time_since_epoch() + (is_on_first_node ? 0 : 1) * turn;
    std::this_thread::sleep_for(2 * turn - now % (2 * turn));
}

}  // namespace tenon::base
