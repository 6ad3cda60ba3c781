// Gathering settings from their sources. The ranks, the launcher and `tenon info` all come through here.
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

/// The --mca and --tune options of a command. They reach the ranks in one environment variable, apart from
/// TENON_MCA_*, so that they keep their strength and their origin.
struct CommandLine {
    std::vector<std::pair<std::string, std::string>> settings = {};
    std::vector<std::string> tune_files = {};
    std::vector<Setting> tuned = {};  ///< what such files have held, on another machine

    static CommandLine read_from(const utils::Environment& environment);

    /// Adds to what an enclosing command has left there. Paths become absolute, in case a rank changes directory.
    void write_to(utils::Environment& environment) const;
};

/// Replaces the names of tune files in `environment` with what `gathered` has from them, for machines that lack them.
void carry_tune_files(const Settings& gathered, utils::Environment& environment);

/// Where the launcher ran, so that a relative path means the same to a rank that has changed directory. Empty if none.
inline constexpr const char* launch_folder_variable = "TENON_LAUNCH_DIR";
std::filesystem::path launch_folder(const utils::Environment& environment);

struct Sources {
    std::filesystem::path installed_site_folder;  ///< PREFIX/etc/tenon
    utils::Environment environment = {};
    std::map<std::string, std::string> program = {};
};

/// Throws SettingError if a file is refused, or one that was named is missing.
Settings gather(const Sources& sources);

}  // namespace tenon::params
