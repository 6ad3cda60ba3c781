#pragma once

#include "base/bootstrap/bootstrap_agreement.hpp"

#include <cstdint>
#include <vector>

namespace tenon::base {

/// Collective, and includes an `agree`. Returns the node of each rank, as the lowest rank on that node. A node is what
/// its ranks see as their `local_ranks`. PMIx's own node ids and count are wrong under some launchers.
///
/// The ranks try three ways in turn, and only the last has votes that grow with the job:
///
/// 1. They merge a description of the layout, which is short if the ranks are placed in blocks or round-robin.
/// 2. Each rank reads the host names that the launcher has given its process, and they compare hashes of the results.
/// 3. They gather the node of every rank.
std::vector<std::int32_t> agree_on_node_map(BootstrapAgreement& agreement);

}  // namespace tenon::base
