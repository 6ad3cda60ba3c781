#pragma once

#include "tools/job_settings.hpp"

#include <string>

namespace tenon::tools {

/// Reads a parameter file as if it were the last in the site's folder, and says what would become of each setting.
/// Returns the command's status.
int check_file(const std::string& file, const JobSettings& current, bool as_json);

}  // namespace tenon::tools
