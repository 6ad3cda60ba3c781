// Tries a site file's settings on the jobs that a cluster has, without running any. `tenon info --check` does that for
// a file, and `tenon ab` and `tenon tune` for the sides that they are given and for what they write.
#pragma once

#include "tools/job_settings.hpp"

#include <memory>
#include <string>
#include <vector>

namespace tenon::tools {

/// A site with one more file, read after all of its others. Users' settings play no part, so that none hides a fault.
class TrialSite {
public:
    /// The settings of `own` keep their `where`. If that file is installed already, it counts once.
    TrialSite(std::vector<params::Setting> own, const JobSettings& current);

    [[nodiscard]] const std::vector<params::Setting>& own() const { return own_; }

    /// The site's settings, with the file's or without them. No section applies yet.
    [[nodiscard]] std::vector<params::Setting> settings(bool with_own) const;

    /// Throws SettingError.
    [[nodiscard]] std::unique_ptr<framework::Configuration> configure(std::vector<params::Setting> settings) const;

    [[nodiscard]] std::vector<std::string> transports() const;

    /// A warning for each component that the file names, and that is in a folder of the operator's own.
    [[nodiscard]] std::vector<std::string> components_of_the_operator() const;

private:
    std::vector<params::Setting> own_;
    std::vector<params::Setting> others_;
    const JobSettings& current_;
};

struct Review {
    std::vector<std::string> stops;     ///< about jobs that would have run, and that the file makes fail
    std::vector<std::string> warnings;  ///< about what can never take effect, and the rules that it replaces
};

Review review(const TrialSite& site);

/// Makes the settings apply that stand under just that header.
std::vector<params::Setting> in_section(std::vector<params::Setting> settings, const std::string& condition);

/// The distinct conditions of the settings, in their order. The first is always the empty one.
std::vector<std::string> conditions_in(const std::vector<params::Setting>& settings);

/// A warning for each of the site's files whose rules another of them replaces.
std::vector<std::string> replaced_rules(const params::Registry& parameters);

/// Whether two origins are the same line of one file, by whatever path.
bool is_same_line(const std::string& first, const std::string& second);

}  // namespace tenon::tools
