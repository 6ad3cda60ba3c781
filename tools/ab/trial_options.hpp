#pragma once

#include "tools/ab/trial.hpp"
#include "tools/job_settings.hpp"

#include <chrono>
#include <optional>
#include <string>

namespace tenon::tools {

/// The options that `tenon ab` and `tenon tune` share.
struct TrialOptions {
    SettingOptions settings;
    Measurement measurement;
    std::optional<std::chrono::nanoseconds> timeout;  ///< of a trial
    std::optional<std::chrono::nanoseconds> budget;
    std::optional<std::string> parameter_file;
    std::optional<std::string> report_file;
    bool as_json = false;

    /// Throws UsageError for mistakes that would otherwise show only after all trials have run.
    void check() const;

    /// Throws UsageError if any current setting comes from `parameter_file`, which the result would overwrite.
    void refuse_to_replace(const JobSettings& current) const;
};

/// Whether two paths name one file, which need not exist yet.
bool is_same_path(const std::string& one, const std::string& other);

}  // namespace tenon::tools
