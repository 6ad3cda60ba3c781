// The command lines with which other launchers start `tenon become-rank` for each rank of a job.
#pragma once

#include "tools/run/run.hpp"

namespace tenon::tools {

/// These throw UsageError if the launcher is missing, or lacks an option that the job has.
std::vector<std::string> mpirun_command(const RunOptions& options, const JobSettings& settings,
                                        utils::Environment& environment);
std::vector<std::string> srun_command(const RunOptions& options, const utils::Environment& environment);

}  // namespace tenon::tools
