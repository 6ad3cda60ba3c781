#pragma once

#include "base/coll/vector_loops.hpp"
#include "base/topology/cpu_set.hpp"
#include "framework/recorder_pool.hpp"

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace tenon::base {

/// What every team needs to know about the job's layout. It is constant after start-up.
struct JobMap {
    [[nodiscard]] std::int32_t node_of(int world_rank) const {
        return nodes.empty() ? 0 : nodes[static_cast<std::size_t>(world_rank)];
    }

    // Equal on all ranks:
    std::vector<std::int32_t> nodes;  ///< the node of each world rank; empty if the job has one node
    bool is_oversubscribed = false;
    bool nodes_are_mapped = false;
    bool is_guest = false;  ///< the job runs beneath an MPI program, and its teams stand for communicators
    std::string transport_in_nodes;
    std::string transport_between_nodes;

    // About this rank:
    framework::RecorderPool* recorders = nullptr;  ///< null on all ranks, unless rank 0 is to write a run record
    int rank = 0;
    std::vector<int> local_ranks;  ///< the ranks on its node, in order
    CpuSet cpus;
    InstructionSet instruction_set = InstructionSet::baseline;
};

}  // namespace tenon::base
