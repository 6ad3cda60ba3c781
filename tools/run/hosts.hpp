// Which hosts a job has, and how many ranks each gets.
#pragma once

#include "tools/run/run.hpp"

namespace tenon::tools {

struct Host {
    std::string name;
    int ranks;
};

/// Reads --hosts. Those without a number share the ranks that are left, the first ones taking more. Throws UsageError.
std::vector<Host> place_on_hosts(const std::string& list, int ranks);

/// Whether a name resolves to an address of this machine.
bool leads_here(const std::string& name);

/// Whether PBS, LSF or Grid Engine has described an allocation.
bool has_allocation(const utils::Environment& environment);

/// The hosts of a PBS, LSF or Grid Engine allocation, each with its slots as `ranks`. Outside one there are none.
/// Throws UsageError if its description cannot be read.
std::vector<Host> allocated_hosts(const utils::Environment& environment);

/// Spreads the ranks evenly, but gives no host more than its slots while another has some free.
std::vector<Host> place_in_slots(const std::vector<Host>& allocation, int ranks);

}  // namespace tenon::tools
