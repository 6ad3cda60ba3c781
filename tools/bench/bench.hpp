#pragma once

#include "tools/job_settings.hpp"

#include <string>
#include <vector>

namespace tenon::tools {

struct BenchOptions {
    int ranks = 0;  ///< 0 if not given
    SettingOptions settings;
    bool as_json = false;
    std::vector<std::string> names;
};

std::vector<std::string> benchmark_names();

/// Under a launcher, this process is one rank. Otherwise it starts a job of itself.
int bench(const BenchOptions& options);

}  // namespace tenon::tools
