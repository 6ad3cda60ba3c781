#pragma once

#include "tools/ab/trial_runner.hpp"
#include "tools/bench/benchmarks.hpp"
#include "tools/tune/tune.hpp"

#include <map>

namespace tenon::tools {

/// Values by key, as in a base::Side, which are applied on top of the current settings.
using Tuning = std::map<std::string, std::string>;

/// What is tuned for: the user's command, or some of the built-in benchmarks.
class Workload {
public:
    /// What the first run reveals about the workload.
    struct Profile {
        RunRecords records;
        std::set<std::string> frameworks;                         ///< the ones it uses; all if that is unknown
        std::map<framework::Operation, std::size_t> collectives;  ///< the most costly, with mean bytes per call
        bool is_guest = false;                                    ///< it runs under `tenon mpi`
        bool has_calls_without_team = false;  ///< the MPI has taken calls because of `mpi_team_calls`
    };

    Workload(const TuneOptions& options, const JobSettings& current);

    /// Empty if the workload is the user's command.
    [[nodiscard]] const std::vector<Benchmark>& benchmarks() const { return benchmarks_; }
    [[nodiscard]] Measurement measurement_of(const std::vector<Benchmark>& focus) const;

    /// Runs the workload once, with a usage summary. Throws Error if that run fails.
    Profile profile(const Tuning& tuning, std::chrono::nanoseconds time_left);

    /// Runs one trial. With several benchmarks in `focus`, its value is their geometric mean.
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
