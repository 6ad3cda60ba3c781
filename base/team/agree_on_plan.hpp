// How a team's ranks come to one plan, although a component may be missing, or decline, on only some of them.
#pragma once

#include "framework/team/plan.hpp"

#include <map>
#include <string>

namespace tenon::base {

class TeamState;

/// As Circumstances::bans. They are equal on all ranks.
using Bans = std::map<std::string, std::string>;

/// Collective. Throws SettingError, on every rank, if there is no plan that all can follow.
framework::TeamPlan agree_on_plan(TeamState& team, const framework::Configuration& configuration, Bans& bans);

/// Collective. `refusal` is empty, or a component's FRAMEWORK_NAME and a reason, packed. Returns false if all are
/// empty.
bool ban_first_refused(TeamState& team, const std::string& refusal, Bans& bans);

}  // namespace tenon::base
