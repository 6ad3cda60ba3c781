#pragma once

#include "base/runtime/job.hpp"
#include "base/topology/limits.hpp"

#include <string>
#include <vector>

namespace tenon::base {

/// What has become of a setting: "applied", "inactive", "shadowed" or "unknown".
struct Fate {
    const char* state;
    params::Setting setting;
    std::string shadowed_by = {};  ///< the origin of the one that has won
};

std::vector<Fate> fates_of_settings(const Job& job);

/// What mca_explain prints: the job's shape, every choice with its reasons, and what became of every setting.
std::string explain(const Job& job, const CpuShare& share);

}  // namespace tenon::base
