#pragma once

#include "tools/ab/trial.hpp"
#include "tools/job_settings.hpp"

#include <chrono>
#include <optional>
#include <string>

namespace tenon::tools {

/// What `ab` and `tune` share.
struct TrialOptions {
    SettingOptions settings;
    Measurement measurement;
    std::optional<std::chrono::nanoseconds> timeout;  ///< of a trial
    std::optional<std::chrono::nanoseconds> budget;
    std::optional<std::string> parameter_file;
    std::optional<std::string> report_file;
    bool as_json = false;

    /// Throws UsageError for what would otherwise fail only after the trials.
    void check() const;

    /// Throws UsageError if any of those settings comes from the file that is to be written.
    void refuse_to_replace(const JobSettings& current) const;
};

/// Whether two paths name one file, which need not exist yet.
bool is_same_place(const std::string& one, const std::string& other);

}  // namespace tenon::tools
