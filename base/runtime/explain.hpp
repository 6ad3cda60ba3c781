// Describes which components a job selected and which settings took effect, for mca_explain and the run record.
#pragma once

#include "base/team/team_state.hpp"

#include <string>
#include <vector>

namespace tenon::base {

/// A setting and its state, which is "applied", "inactive", "shadowed" or "unknown".
struct SettingState {
    const char* state;
    params::Setting setting;
    std::string shadowed_by = {};  ///< the origin of the setting that overrides this one
};

std::vector<SettingState> states_of_settings(const framework::Configuration& configuration,
                                             const SelectionLog& selection_log);

/// A warning for each file that the user has named for this job, and that has only sections for other jobs.
std::vector<std::string> unused_files(const params::Registry& parameters, const params::JobFacts& job);

/// The output of mca_explain after its first line: each selection with its reasons, and the state of each setting.
std::string explain(const std::vector<framework::Selection>& selections, const TeamState& world,
                    const std::vector<SettingState>& states);

}  // namespace tenon::base
