// `tenon tune`: searches for better settings one stage at a time, and then confirms the result against the current
// settings in paired trials.
#pragma once

#include "tools/ab/trial_options.hpp"

namespace tenon::tools {

struct TuneOptions {
    TrialOptions trials;                  ///< without a command, the built-in benchmarks are used
    std::vector<std::string> benchmarks;  ///< as `tenon bench` takes them
    int ranks = 2;
    std::vector<std::string> launcher;  ///< starts the benchmarks in place of `tenon run`
    std::vector<std::string> varied;    ///< NAME or NAME=VALUE; empty means every tunable parameter
    std::vector<std::string> kept;
};

int tune(const TuneOptions& given);

}  // namespace tenon::tools
