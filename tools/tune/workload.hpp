#pragma once

#include "tools/ab/trial_runner.hpp"
#include "tools/bench/benchmarks.hpp"
#include "tools/tune/tune.hpp"

#include <map>

namespace tenon::tools {

/// Values by parameter, on top of the current settings.
using Tuning = std::map<std::string, std::string>;

/// What is tuned for: the user's command, or some of the built-in benchmarks.
class Workload {
public:
    /// What its first run shows.
    struct Profile {
        RunRecords receipts;
        std::set<std::string> frameworks;                         ///< that it makes use of; all if that is not known
        std::map<framework::Operation, std::size_t> collectives;  ///< the busiest, with the mean size of a call
    };

    Workload(const TuneOptions& options, const JobSettings& current);

    /// Empty for a command.
    [[nodiscard]] const std::vector<Benchmark>& benchmarks() const { return benchmarks_; }
    [[nodiscard]] Measurement measurement_of(const std::vector<Benchmark>& focus) const;

    /// Throws Error if it fails.
    Profile profile(const Tuning& tuning, std::chrono::nanoseconds time_left);

    /// Of several benchmarks, the value is the geometric mean.
    TrialRunner::Outcome run(const Tuning& tuning, const std::vector<Benchmark>& focus,
                             std::chrono::nanoseconds time_left, bool wants_usage = false);

private:
    const TuneOptions& options_;
    const JobSettings& current_;
    std::vector<Benchmark> benchmarks_;
    TrialRunner runner_{"."};
    std::optional<std::chrono::nanoseconds> timeout_ = options_.trials.timeout;
};

}  // namespace tenon::tools
