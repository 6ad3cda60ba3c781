#pragma once

#include "mca_params/setting.hpp"

#include <filesystem>
#include <string>

namespace tenon::base {

/// Puts `text` in a new file in `folder`, where readers see it whole or not at all. No state of the folder can fail the
/// job, or hold it up for long.
///
/// `source` is where the folder was named. If that was the site, anyone may read the file, and a failure is silent.
/// Otherwise the umask applies, and a failure causes a warning.
void leave_in_record_folder(const std::filesystem::path& folder, std::string text, params::Source source);

}  // namespace tenon::base
