#pragma once

#include "tools/info/info.hpp"

namespace tenon::tools {

/// Prints what would run for `options.which` in the world team of `options.cluster`, and why.
void print_choice(const InfoOptions& options, framework::Configuration& configuration);

}  // namespace tenon::tools
