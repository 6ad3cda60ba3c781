#pragma once

#include "tools/job_settings.hpp"

#include <string>
#include <vector>

namespace tenon::tools {

struct UsageOptions {
    std::vector<std::string> folders = {};
    SettingOptions settings = {};  ///< they decide which components can be suggested
    bool as_json = false;
    bool as_csv = false;
    std::string report = {};  ///< the file for the HTML page, if any
};

/// `tenon usage`: adds up the run records and usage summaries in some folders. Returns the exit status.
int usage(const UsageOptions& options);

}  // namespace tenon::tools
