#pragma once

#include "base/node/rank_status.hpp"

#include <sys/types.h>

#include <map>
#include <vector>

namespace tenon::tools {

/// What a job's ranks on this machine do, read through /proc with no help from them. `processes` has the one that was
/// started for each rank, which may be a script or a debugger. Each gets a sighting, in that order.
std::vector<base::RankStatus> look_in_on(const std::map<int, pid_t>& processes);

}  // namespace tenon::tools
