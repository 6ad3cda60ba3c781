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

/// `tenon stage`: copies a file or a tree to every node. Each rank of a job calls it. Returns the exit status.
int stage(const StageOptions& options);

}  // namespace tenon::tools
