#pragma once

#include "tools/ab/trial_options.hpp"

namespace tenon::tools {

struct TuneOptions {
    TrialOptions trials;                  ///< with no command, it is for the built-in benchmarks
    std::vector<std::string> benchmarks;  ///< as `tenon bench` takes them
    int ranks = 2;
    std::vector<std::string> launcher;  ///< that starts them, in place of `tenon run`
    std::vector<std::string> varied;    ///< NAME or NAME=VALUE; all that is tunable if it is empty
    std::vector<std::string> kept;
};

int tune(const TuneOptions& given);

}  // namespace tenon::tools
