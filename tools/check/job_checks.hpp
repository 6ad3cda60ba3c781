// Conformance checks that run in a real job, through the API. Each is collective, and returns this rank's error
// message, or an empty string.
#pragma once

#include "tools/check/coll_lists.hpp"

#include <tenon/team.hpp>

#include <span>
#include <string>

namespace tenon::check {

/// No rank leaves a barrier before all have entered it, blocking or not. Before every tenth, another rank is late.
std::string check_barrier(const Team& team, int barriers = 60);

/// Runs the cases one by one, or starts them all before it waits for any.
std::string check_coll(const Team& team, std::span<const CollCase> cases, bool is_asynchronous);

/// Odd byte counts at odd addresses, and the commonest built-in reductions, which a NIC might offload.
CollCases cases_for_common_types(int ranks);
std::string check_built_in_types(const Team& team);

/// Checks named collectives of random sizes and priorities, which each rank submits in a different order.
std::string check_named_collectives(const Team& team);

}  // namespace tenon::check
