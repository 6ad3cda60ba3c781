// The conformance cases in the simulator. Each throws Error with the first fault.
#pragma once

#include "tools/check/coll_case.hpp"
#include "tools/check/simulator.hpp"

#include <span>

namespace tenon::check {

/// No rank leaves a barrier before all have entered it, and none is left behind. Ranks enter at seeded times, and in
/// every other barrier one of them only when all others have come to rest.
void check_barrier(Simulator& simulator, int barriers);

/// What the simulator must be given for `check_coll`.
std::size_t memory_for(std::span<const CollCase> cases);

/// Each rank goes through the cases at its own pace, and matches their serial reference. Unless the simulator's model
/// has jitter, the cost is that of the calls alone.
Simulator::Cost check_coll(Simulator& simulator, std::span<const CollCase> cases);

}  // namespace tenon::check
