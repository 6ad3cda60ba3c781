#pragma once

#include <sys/types.h>

#include <vector>

namespace tenon::tools {

struct PsOptions {
    bool as_json = false;
    bool releases = false;
    std::vector<pid_t> launchers = {};  ///< empty means all launchers
};

/// Shows the user's jobs on this machine, or releases them. Returns the exit status.
int ps(const PsOptions& options);

}  // namespace tenon::tools
