#pragma once

#include "framework/configuration.hpp"
#include "tools/json_text.hpp"

#include <nlohmann/json.hpp>

namespace tenon::tools {

/// Returns everything that `tenon info` reports. The text output is made from this JSON, so the two cannot differ.
Json report_on(const framework::Configuration& configuration);

}  // namespace tenon::tools
