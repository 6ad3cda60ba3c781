#pragma once

#include "tools/job_settings.hpp"

#include <optional>
#include <string>
#include <vector>

namespace tenon::tools {

inline constexpr int most_ranks = 4096;

struct RunOptions {
    int ranks = 1;
    SettingOptions settings = {};
    std::optional<std::string> hosts = {};  ///< HOST[:RANKS], comma-separated
    bool binds = true;
    bool reports_bindings = false;
    std::vector<std::string> command = {};
};

/// Runs a job to its end, and returns its status.
int run(const RunOptions& options);

}  // namespace tenon::tools
