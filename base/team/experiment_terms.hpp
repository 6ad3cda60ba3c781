// What the experiment_* parameters ask for, and whether a job may take part.
#pragma once

#include "base/config/side.hpp"
#include "utils/environment.hpp"

#include <array>
#include <chrono>
#include <ctime>
#include <filesystem>
#include <memory>
#include <string>

namespace tenon::base {

/// Rank 0 reads these, and sends them to the others. So it does not matter what files those have.
struct ExperimentTerms {
    [[nodiscard]] std::string packed() const;
    static ExperimentTerms unpacked(std::string_view packed);

    [[nodiscard]] bool has_expired() const { return end != 0 && std::time(nullptr) >= end; }

    Sides sides;                            ///< as they apply to this job, so without sections
    std::array<params::Source, 2> sources;  ///< of experiment_a and experiment_b
    bool is_the_sites;
    double fraction;
    std::time_t end;  ///< of the last day, or 0
    std::chrono::duration<double> block_time;
    double guard;
    bool keeps_winner;
    std::filesystem::path log;
    std::string job;  ///< its facts, in JSON
};

/// Whether the settings ask for an experiment, and whether only the site's do.
bool asks_for_experiment(const params::Registry& parameters);
bool is_the_sites_experiment(const params::Registry& parameters);

/// Throws SettingError. Relative paths start from `folder`.
ExperimentTerms read_terms(const params::Registry& parameters, const params::JobFacts& job,
                           const std::filesystem::path& folder, const utils::Environment& environment);

/// Describes a setting that the experiment would overrule, or returns an empty string. That is one of the user's for a
/// framework that a side varies, unless the side is the user's too, and from a source that is at least as strong.
std::string overruled_setting(const ExperimentTerms& terms, const params::Registry& parameters);

/// Describes the limit that keeps a job out of a site's experiment, or returns an empty string.
std::string memory_limit_against(const ExperimentTerms& terms, const params::Registry& parameters);

/// Returns the configuration of side `index`, whose choices fall back to the current ones. Throws SettingError.
std::unique_ptr<framework::Configuration> configure_side(const ExperimentTerms& terms, std::size_t index,
                                                         const framework::Configuration& current,
                                                         const utils::Environment& environment);

}  // namespace tenon::base
