#pragma once

#include "framework/configuration.hpp"
#include "mca_params/sources.hpp"
#include "utils/environment.hpp"

#include <memory>
#include <set>
#include <string>
#include <vector>

namespace tenon::tools {

/// The options that every subcommand shares.
struct SettingOptions {
    params::CommandLine command_line;
    std::vector<std::string> forwards;  ///< -x NAME[=VALUE]

    /// Copies --mca and --tune into this process's environment. A subcommand that is itself a rank needs that, because
    /// its runtime reads settings from the environment, as any program's does.
    void export_to_this_process() const;
};

/// Whether this process has been started as one rank of a job.
bool is_under_a_launcher();

/// The environment that a job's ranks would get, and the configuration that they would derive from it.
struct JobSettings {
    /// Prints the configuration's warnings, and lists them in `environment` so that the ranks do not repeat them.
    /// Throws SettingError.
    explicit JobSettings(const SettingOptions& options);

    utils::Environment environment;
    std::set<std::string> forwarded;  ///< the variables that -x has named
    std::unique_ptr<framework::Configuration> configuration;
};

}  // namespace tenon::tools
