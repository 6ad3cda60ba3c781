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
    std::vector<std::string> words;  ///< as they were typed
};

int ab(const AbOptions& options);

}  // namespace tenon::tools
