#pragma once

#include "tools/job_settings.hpp"

#include <string>

namespace tenon::tools {

struct StageOptions {
    SettingOptions settings = {};
    std::string source = {};
    std::string directory = {};
    bool is_quiet = false;
};

/// As one rank of a job. Returns the exit status.
int stage(const StageOptions& options);

}  // namespace tenon::tools
