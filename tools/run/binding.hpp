#pragma once

#include "base/topology/machine.hpp"
#include "tools/run/run.hpp"

namespace tenon::tools {

/// The CPUs of each rank of a job on one machine.
std::vector<base::CpuSet> bind_ranks(int ranks, Binding binding, MapBy unit, const base::Machine& machine);

}  // namespace tenon::tools
