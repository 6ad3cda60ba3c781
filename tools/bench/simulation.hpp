#pragma once

#include "tools/bench/bench.hpp"
#include "tools/bench/benchmarks.hpp"

#include <span>

namespace tenon::tools {

/// Runs those of the benchmarks that are barriers or collectives in the simulator, once each, and prints their costs.
void simulate(const BenchOptions& options, std::span<const Benchmark> benchmarks);

}  // namespace tenon::tools
