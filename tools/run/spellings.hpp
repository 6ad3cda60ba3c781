// The options of mpirun, mpiexec and oshrun, in terms of those of `tenon run`.
#pragma once

#include "tools/run/run.hpp"

#include <functional>

namespace tenon::tools {

/// The number of values that one of `tenon run`'s own options takes; nothing if there is no such option.
using ValueCount = std::function<std::optional<std::size_t>(const std::string& option)>;

/// Rewrites the options at the front of `words` as `tenon run` spells them, and leaves the program and all that follows
/// it. Throws UsageError, with what to write instead, for an option that is not supported.
std::vector<std::string> respell(std::vector<std::string> words, const ValueCount& value_count);

/// These read the values of --map-by and --bind-to. They throw UsageError.
void parse_map_by(const std::string& policy, Mapping& mapping);
Binding parse_bind_to(const std::string& policy);

}  // namespace tenon::tools
