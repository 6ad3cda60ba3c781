// Which benchmarks, in which sizes, the words of a command line mean.
#pragma once

#include "tools/bench/benchmarks.hpp"

#include <cstddef>
#include <string>
#include <vector>

namespace tenon::tools {

/// Without their sizes.
std::vector<std::string> benchmark_names();

/// Those whose names begin with one of `names`, or all; `is_exact` takes a name to be whole, with or without its size.
/// Each comes in all of `sizes`, or else in its usual ones, unless the name has a size. Throws UsageError.
std::vector<Benchmark> select_benchmarks(const std::vector<std::string>& names, const std::vector<std::size_t>& sizes,
                                         bool is_exact);

/// "8,4K" or "8..1M", which doubles. Throws UsageError.
std::vector<std::size_t> parse_sizes(const std::string& text);

}  // namespace tenon::tools
