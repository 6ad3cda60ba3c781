#pragma once

#include "tools/ab/trial.hpp"
#include "tools/job_settings.hpp"
#include "utils/paired_test.hpp"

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

struct AbOptions {
    TrialOptions trials;
    std::array<std::vector<std::string>, 2> sides;  ///< each NAME=VALUE or @FILE
    int most_pairs = 40;
    double margin = utils::PairedTest::usual_margin;
    std::optional<std::string> log;
    bool resumes = false;
    std::vector<std::string> logs_to_pool;
    std::vector<std::string> words;  ///< as they were typed
};

int ab(const AbOptions& options);

}  // namespace tenon::tools
