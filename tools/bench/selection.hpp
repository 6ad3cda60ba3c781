// Turns the names and sizes on a command line into a list of benchmarks.
#pragma once

#include "tools/bench/benchmarks.hpp"

#include <cstddef>
#include <string>
#include <vector>

namespace tenon::tools {

/// The names of all benchmarks, without size suffixes.
std::vector<std::string> benchmark_names();

/// Returns the benchmarks whose names begin with one of `names`, or all if `names` is empty. With `is_exact`, a name
/// must match in full, with or without its size suffix. A name with a suffix selects that size. Any other selects all
/// of `sizes`, or the default sizes if that is empty. Throws UsageError.
std::vector<Benchmark> select_benchmarks(const std::vector<std::string>& names, const std::vector<std::size_t>& sizes,
                                         bool is_exact);

/// Parses a list such as "8,4K", or a range such as "8..1M", in which each size is twice the one before. Throws
/// UsageError.
std::vector<std::size_t> parse_sizes(const std::string& text);

}  // namespace tenon::tools
