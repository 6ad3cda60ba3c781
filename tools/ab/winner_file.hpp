// The parameter file that `tenon ab` and `tenon tune` write. Each winner stands in a section for the jobs on which it
// was measured, and is only added to the site's lists and rules, so that any other job runs as it would have.
#pragma once

#include "tools/ab/findings.hpp"
#include "tools/job_settings.hpp"

#include <span>
#include <string>

namespace tenon::tools {

/// Returns the file's text, with the evidence in comments. It is empty if no group has a winner that can be written.
/// Prints the reason for each winner that is left out, and what a review of the file finds. Throws Error if the file
/// would stop a job.
std::string winner_file(std::span<const Findings> groups, const std::string& name, const JobSettings& current);

/// Prints what a review finds in a side, as if it were a site's file.
void review_side(const base::Side& side, const std::string& option, const JobSettings& current);

}  // namespace tenon::tools
