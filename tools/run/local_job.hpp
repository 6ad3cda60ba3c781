#pragma once

#include "tools/run/run.hpp"

namespace tenon::tools {

/// Runs a job on this machine to its end, and returns its status.
int run_here(const RunOptions& options, const JobSettings& settings);

}  // namespace tenon::tools
