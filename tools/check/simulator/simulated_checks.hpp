// The conformance cases in the simulator. Each throws Error with the first fault.
#pragma once

#include "tools/check/coll_case.hpp"
#include "tools/check/simulator/simulator.hpp"

#include <span>

namespace tenon::check {

/// Checks that no rank leaves a barrier before all have entered it, and that every rank leaves. Ranks enter at
/// pseudo-random times. In every second barrier, one rank enters only after all others have gone idle.
void check_barrier(Simulator& simulator, int barriers);

/// The `memory` argument that a Simulator needs for `check_coll` on these cases.
std::size_t memory_for(std::span<const CollCase> cases);

/// Runs the cases, each rank at its own pace, and compares the results with the serial reference. Unless the model has
/// jitter, the returned cost is that of the calls alone. If `straggler_interval` is not 0, then about once in that many
/// calls a rank enters only after all others have gone idle, and so have run as far ahead as they can.
Simulator::Cost check_coll(Simulator& simulator, std::span<const CollCase> cases, std::uint64_t straggler_interval = 0);

}  // namespace tenon::check
