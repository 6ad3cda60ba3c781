#pragma once

#include "base/team/team_state.hpp"

#include <string>
#include <vector>

namespace tenon::base {

/// What has become of a setting: "applied", "inactive", "shadowed" or "unknown".
struct SettingState {
    const char* state;
    params::Setting setting;
    std::string shadowed_by = {};  ///< the origin of the one that has won
};

std::vector<SettingState> states_of_settings(const framework::Configuration& configuration,
                                             const SelectionLog& selection_log);

/// The lines that mca_explain prints after its first: every choice with its reasons, and what became of every setting.
std::string explain(const std::vector<framework::Selection>& selections, const TeamState& world,
                    const std::vector<SettingState>& states);

}  // namespace tenon::base
