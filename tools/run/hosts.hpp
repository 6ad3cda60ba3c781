// Which hosts a job has, and how many ranks each gets.
#pragma once

#include "tools/run/run.hpp"

namespace tenon::tools {

struct Host {
    std::string name;
    int ranks;
};

/// Parses --hosts. Hosts without a count share the remaining ranks evenly, and the first ones get any extra rank.
/// Throws UsageError.
std::vector<Host> place_on_hosts(const std::string& list, int ranks);

/// Whether a name resolves to an address of this machine.
bool is_local_address(const std::string& name);

/// Whether PBS, LSF or Grid Engine has described an allocation.
bool has_allocation(const utils::Environment& environment);

/// Returns the hosts of a PBS, LSF or Grid Engine allocation, with their slot counts in `ranks`. The list is empty
/// outside an allocation. Throws UsageError if the description of the allocation cannot be read.
std::vector<Host> allocated_hosts(const utils::Environment& environment);

/// Spreads the ranks evenly, but gives no host more than its slots while another has some free.
std::vector<Host> place_in_slots(const std::vector<Host>& allocation, int ranks);

}  // namespace tenon::tools
