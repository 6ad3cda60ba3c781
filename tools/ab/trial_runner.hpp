#pragma once

#include "tools/ab/run_records.hpp"
#include "tools/ab/trial.hpp"
#include "tools/job_settings.hpp"
#include "tools/run/signal_inbox.hpp"

namespace tenon::tools {

/// Thrown when a signal asks this process to end.
struct Interrupted {
    int signal;
};

/// Throws UsageError unless `metric` is empty or a valid regular expression.
void check_metric(const std::string& metric);

/// Returns `environment` with the settings of `side` added as TENON_MCA_ variables, or with the precedence of those.
utils::Environment with_side(utils::Environment environment, const base::Side& side);

/// The current environment, in which no job takes part in an experiment of the site's. That would slow only the trials
/// whose side does not make them stand aside.
utils::Environment environment_of_trials(const JobSettings& current);

/// Runs commands one at a time, and measures them.
class TrialRunner {
public:
    struct Outcome {
        Trial trial;
        RunRecords records;
        std::string usage;  ///< the usage summary in JSON, if `wants_usage` was set
    };

    /// Makes a temporary folder for the run records in `place`, or else in TMPDIR. Rank 0 of a job must be able to see
    /// that folder, also if it runs on another host.
    explicit TrialRunner(const std::filesystem::path& place);
    TrialRunner(const TrialRunner&) = delete;
    TrialRunner& operator=(const TrialRunner&) = delete;
    ~TrialRunner();

    /// Runs one trial. If a signal asks this process to end, it ends the command and throws Interrupted.
    Outcome run(const Measurement& measurement, utils::Environment environment,
                std::optional<std::chrono::nanoseconds> timeout, bool wants_usage = false);

private:
    void check_signals() const;

    SignalInbox signals_;
    std::filesystem::path folder_;
    std::uint64_t trials_ = 0;
};

}  // namespace tenon::tools
