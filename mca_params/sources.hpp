// Gathering settings from their sources. The ranks, the launcher and `tenon info` all use `gather`, so they see the
// same values.
#pragma once

#include "mca_params/setting.hpp"
#include "utils/environment.hpp"

#include <tenon/mca/parameter.h>

#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace tenon::params {

inline constexpr tenon_parameter param_files_parameter = {
    .name = "mca_param_files",
    .type = TENON_PARAMETER_PATH_LIST,
    .default_value = "",
    .help = "More parameter files, comma-separated. A later file wins, and files named by --tune come after these.",
};

/// The --mca and --tune options of a command. They reach the ranks in one environment variable, separate from
/// TENON_MCA_*, so that they keep their precedence and their origin.
struct CommandLine {
    std::vector<std::pair<std::string, std::string>> settings = {};
    std::vector<std::string> tune_files = {};
    /// Settings that keep their origin: those of tune files that were read on another machine, and those of a trial
    /// that no TENON_MCA_* variable can express.
    std::vector<Setting> carried = {};

    static CommandLine read_from(const utils::Environment& environment);

    /// Appends these options to any that an enclosing command has put in `environment`. Paths become absolute, in case
    /// a rank changes directory.
    void write_to(utils::Environment& environment) const;
};

/// Replaces the names of tune files in `environment` with the settings that `gathered` has read from them. This is for
/// hosts that do not have the files.
void carry_tune_files(const Settings& gathered, utils::Environment& environment);

/// The folder where the launcher ran, so that a relative path means the same to a rank that has changed directory.
/// `launch_folder` is empty if the variable is not set.
inline constexpr const char* launch_folder_variable = "TENON_LAUNCH_DIR";
std::filesystem::path launch_folder(const utils::Environment& environment);

struct Sources {
    std::filesystem::path installed_site_folder;  ///< PREFIX/etc/tenon
    utils::Environment environment = {};
    std::map<std::string, std::string> program = {};
};

/// Reads the settings of every source. Throws SettingError if a file is refused, or if a file that the user named is
/// missing.
Settings gather(const Sources& sources);

}  // namespace tenon::params
