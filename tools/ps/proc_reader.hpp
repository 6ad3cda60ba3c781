#pragma once

#include "base/node/rank_status.hpp"

#include <sys/types.h>

#include <map>
#include <vector>

namespace tenon::tools {

/// Reads the status of a job's local ranks from their node control block, which it opens through /proc, so the ranks
/// need not respond. `processes` maps each rank to the process that was started for it. That may be a script or a
/// debugger, so its descendants are searched too. Returns one status for each rank, in rank order.
std::vector<base::RankStatus> read_rank_statuses(const std::map<int, pid_t>& processes);

}  // namespace tenon::tools
