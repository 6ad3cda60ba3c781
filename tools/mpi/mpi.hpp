// `tenon mpi`: becomes one rank of an MPI program, with Tenon's MPI library preloaded.
#pragma once

#include "tools/job_settings.hpp"

#include <string>
#include <vector>

namespace tenon::tools {

struct MpiOptions {
    SettingOptions settings;
    std::vector<std::string> command;
};

/// Returns only if the program cannot be run, with the status that a shell would give.
int exec_mpi_program(const MpiOptions& options);

}  // namespace tenon::tools
