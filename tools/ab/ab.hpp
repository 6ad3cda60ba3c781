// `tenon ab`: compares two sets of settings, the sides A and B, on a user's command. A trial is one run of the command
// with one side's settings. Trials run in pairs, one of each side in random order, until a sequential test has a
// verdict.
#pragma once

#include "tools/ab/trial_options.hpp"
#include "utils/paired_test.hpp"

namespace tenon::tools {

struct AbOptions {
    TrialOptions trials;
    std::array<std::vector<std::string>, 2> sides;  ///< each NAME=VALUE or @FILE
    int most_pairs = 40;
    double margin = utils::PairedTest::usual_margin;
    std::optional<std::string> log;
    bool resumes = false;
    std::vector<std::string> logs_to_pool;
    std::vector<std::string> words;  ///< the arguments as typed, for the hint on how to resume
};

int ab(const AbOptions& options);

}  // namespace tenon::tools
