// The verdicts on one or more groups of like jobs, as text and as JSON.
#pragma once

#include "tools/ab/findings.hpp"

#include <span>
#include <string>
#include <vector>

namespace tenon::tools {

/// Judges each group, so that the confidence holds for all of the verdicts together. Those with a winner come first.
std::vector<Findings> judge(const std::vector<Comparison>& groups, double margin);

/// Counts the verdicts, as in "of 20 groups, B wins in 1, ...".
std::string summary_of(std::span<const Findings> groups);

std::string text_of(std::span<const Findings> groups);
Json json_of(std::span<const Findings> groups);

}  // namespace tenon::tools
