#pragma once

#include "tools/ab/run_records.hpp"
#include "tools/ab/trial.hpp"
#include "tools/job_settings.hpp"
#include "tools/run/signal_inbox.hpp"

namespace tenon::tools {

/// A signal has asked the command to end.
struct Interrupted {
    int signal;
};

/// Throws UsageError unless it is empty, or a regular expression.
void check_metric(const std::string& metric);

/// The environment in which a command gets those settings.
utils::Environment with_side(utils::Environment environment, const base::Side& side);

/// Runs commands one at a time, and measures them.
class TrialRunner {
public:
    struct Outcome {
        Trial trial;
        RunRecords receipts;
        std::string usage;  ///< the summary in JSON, if `usage_summary` has asked for it
    };

    /// The receipts go to a folder that it makes in `place`, where rank 0 of a job on other hosts must see it.
    explicit TrialRunner(const std::filesystem::path& place);
    TrialRunner(const TrialRunner&) = delete;
    TrialRunner& operator=(const TrialRunner&) = delete;
    ~TrialRunner();

    /// Throws Interrupted, after it has ended the command.
    Outcome run(const Measurement& measurement, utils::Environment environment,
                std::optional<std::chrono::nanoseconds> timeout, bool wants_usage = false);

private:
    void look_for_signals() const;

    SignalInbox signals_;
    std::filesystem::path folder_;
    std::uint64_t trials_ = 0;
};

}  // namespace tenon::tools
