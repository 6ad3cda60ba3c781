// Reads the logs of `tenon ab` and of live experiments, and sorts their runs into groups that are comparable.
#pragma once

#include "tools/ab/trial.hpp"
#include "tools/json_text.hpp"

#include <string>
#include <vector>

namespace tenon::tools {

/// Returns a comparison for each group of runs with the same sides, measure and settings beneath, and with like jobs. A
/// folder stands for the *.jsonl files in it. A damaged line is left out with a warning, and so is a file that cannot
/// be used. Throws UsageError if none can.
std::vector<Comparison> read_logs(const std::vector<std::string>& paths);

/// Reads the `job` of a log or a run record. Throws std::invalid_argument or Json::exception if it is damaged.
params::JobFacts facts_in(const Json& job);

}  // namespace tenon::tools
