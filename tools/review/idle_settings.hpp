#pragma once

#include "tools/review/review.hpp"

namespace tenon::tools {

/// Returns a warning for each thing that can never take effect, of what the file has under that header: the section
/// itself, a component that a list prefers, or a rule. `configuration` is the site's, with that section applied.
std::vector<std::string> find_idle_settings(const TrialSite& site, const std::string& condition,
                                            framework::Configuration& configuration);

}  // namespace tenon::tools
