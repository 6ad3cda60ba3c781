#pragma once

#include "base/team/team_state.hpp"
#include "framework/recorder_pool.hpp"

#include <cstdint>
#include <vector>

namespace tenon::base {

/// The part of a run record that comes from all ranks.
struct RecordedCalls {
    struct Row {
        framework::RecorderPool::Key key;
        std::uint64_t calls;
        std::uint64_t bytes;
        double seconds;
    };

    std::uint64_t cores;  ///< the CPUs that the job's ranks may use
    std::vector<Row> rows;
};

/// Collective. Adds up the recorders of all ranks. No call on `world` may have failed.
RecordedCalls sum_recorded_calls(TeamState& world, const framework::RecorderPool& recorders,
                                 const NodeControlBlock& control_block);

}  // namespace tenon::base
