// `tenon check`: runs the conformance cases of a framework on one component. A supervising process starts workers
// (`tenon check --worker`), which report to it as event.hpp describes.
#pragma once

#include "tools/check/cases/scope.hpp"
#include "tools/job_settings.hpp"

#include <chrono>
#include <string>
#include <vector>

namespace tenon::tools {

struct CheckOptions {
    std::string framework;
    std::string name;
    std::vector<std::string> cases;  ///< empty means all cases
    SettingOptions settings;
    int ranks = 0;            ///< 0 means the launcher's job, or else jobs of 2 and 5 ranks
    int simulated_ranks = 0;  ///< 0 lets each case choose
    check::Depth depth = check::Depth::usual;
    static constexpr std::chrono::seconds usual_time_limit{60};
    std::chrono::nanoseconds time_limit = usual_time_limit;
    bool stops_early = false;  ///< at the first failure
    bool as_json = false;
    bool is_worker = false;
};

/// The supervisor. It runs the cases in worker processes, since the component may hang or crash, and prints the report.
int check_component(const CheckOptions& options);

/// The worker. Either all of its cases need a job, or none does. Given no cases, it inspects the module.
int run_cases(const CheckOptions& options);

}  // namespace tenon::tools
