#pragma once

#include "tools/bench/bench.hpp"

namespace tenon::tools {

/// Prints what it costs to acquire and release a region, under each rcache that the settings allow.
void time_rcaches(const BenchOptions& options);

}  // namespace tenon::tools
