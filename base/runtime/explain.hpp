#pragma once

#include "base/runtime/job.hpp"
#include "base/topology/cpu_set.hpp"

#include <string>

namespace tenon::base {

/// What mca_explain prints: the job's shape, every choice with its reasons, and what became of every setting.
std::string explain(const Job& job, const CpuShare& share);

}  // namespace tenon::base
