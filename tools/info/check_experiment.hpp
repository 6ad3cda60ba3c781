#pragma once

#include "tools/review/review.hpp"

namespace tenon::tools {

/// Checks the experiments that the file sets up. No fault of theirs stops a job, but each `stop` makes all stand aside.
Review check_experiments(const TrialSite& site, const JobSettings& current);

}  // namespace tenon::tools
