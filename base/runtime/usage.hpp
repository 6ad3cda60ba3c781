#pragma once

#include "base/tasks/task_pool.hpp"
#include "base/team/team_state.hpp"

#include <chrono>
#include <filesystem>
#include <vector>

namespace tenon::base {

/// Where the figures of the usage summary come from.
struct UsageSources {
    const framework::Configuration& configuration;
    const Experiment* experiment;  ///< null unless there is one
    const std::vector<framework::Selection>& selections;
    const SelectionLog& selection_log;
    const EndpointTable& endpoints;
    const TaskPool& tasks;
    std::chrono::steady_clock::time_point start;  ///< of the job
};

/// Collective. Adds up the meters of all ranks. Rank 0 writes the summary in the format that `usage_summary` asks for,
/// to `file`, or to standard error if that is empty.
void summarise_usage(TeamState& world, const UsageSources& sources, const std::filesystem::path& file);

}  // namespace tenon::base
