// What a batch system's variables say of the allocation that this process is in.
#pragma once

#include "tools/run/host_list.hpp"
#include "utils/environment.hpp"

#include <cstdint>

namespace tenon::tools {

/// Whether a job that this process starts would span a Slurm allocation of several nodes.
bool is_in_slurm_allocation(const utils::Environment& environment);

/// The same for PBS, LSF and Grid Engine. Throws as `allocated_hosts` does.
bool is_in_other_allocation(const utils::Environment& environment);

/// Whether PBS, LSF or Grid Engine has described an allocation.
bool has_allocation(const utils::Environment& environment);

/// Returns the hosts of a PBS, LSF or Grid Engine allocation, each once. The list is empty outside an allocation.
/// Throws UsageError if the description of the allocation cannot be read.
std::vector<HostEntry> allocated_hosts(const utils::Environment& environment);

/// The slots of an allocation of any batch system; 0 outside one, and in a rank of another job.
std::int64_t allocated_slots(const utils::Environment& environment);

int slurm_nodes(const utils::Environment& environment);

/// Expands Slurm's numbers of tasks on each node, which it writes as "2(x3),1". Empty if they are malformed.
std::vector<int> parse_slurm_counts(const std::string& counts);

}  // namespace tenon::tools
