#pragma once

#include "tools/bench/bench.hpp"
#include "tools/bench/benchmarks.hpp"

#include <span>

namespace tenon::tools {

/// Runs each barrier or collective among `benchmarks` once in the simulator, and prints its cost.
void simulate(const BenchOptions& options, std::span<const Benchmark> benchmarks);

}  // namespace tenon::tools
