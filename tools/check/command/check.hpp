#pragma once

#include "tools/job_settings.hpp"

#include <chrono>
#include <string>
#include <vector>

namespace tenon::tools {

struct CheckOptions {
    std::string framework;
    std::string name;
    std::vector<std::string> cases;  ///< all if it is empty
    SettingOptions settings;
    int ranks = 0;            ///< 0 for a launcher's job, or else a few sizes
    int simulated_ranks = 0;  ///< 0 for the cases' own choice
    std::chrono::nanoseconds time_limit = std::chrono::seconds(60);
    bool as_json = false;
    bool is_worker = false;
};

/// Runs the cases in other processes, since the component may hang or crash, and reports on them.
int check_component(const CheckOptions& options);

/// One of those processes. Its cases all need a job, or none does.
int run_cases(const CheckOptions& options);

}  // namespace tenon::tools
