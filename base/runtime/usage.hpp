#pragma once

#include "base/tasks/task_pool.hpp"
#include "base/team/team_state.hpp"

#include <chrono>
#include <filesystem>
#include <vector>

namespace tenon::base {

/// The parts of the job from which the usage summary takes its figures.
struct UsageSources {
    const framework::Configuration& configuration;
    std::vector<const framework::Configuration*> configurations;  ///< all that hold components, that one included
    const std::vector<framework::Selection>& selections;
    const SelectionLog& selection_log;
    const EndpointTable& endpoints;
    const TaskPool& tasks;
    std::chrono::steady_clock::time_point start;  ///< when the job started
    const HostMpi* host;                          ///< null unless the job is a guest
};

/// Collective. Adds up the meters of all ranks. Rank 0 writes the summary in the format that `usage_summary` asks for,
/// to `file`, or to standard error if that is empty.
void summarise_usage(TeamState& world, const UsageSources& sources, const std::filesystem::path& file);

}  // namespace tenon::base
