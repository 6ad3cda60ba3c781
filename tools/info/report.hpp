#pragma once

#include "framework/configuration.hpp"
#include "tools/json_text.hpp"

#include <nlohmann/json.hpp>

namespace tenon::tools {

/// All that `tenon info` knows. Its text is made from this too, so that the two cannot differ.
Json report_on(const framework::Configuration& configuration);

}  // namespace tenon::tools
