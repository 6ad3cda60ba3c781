// The conformance cases in a real job, through the API. Each is collective, and returns what has gone wrong on this
// rank, or nothing.
#pragma once

#include "tools/check/coll_case.hpp"

#include <tenon/team.hpp>

#include <span>
#include <string>

namespace tenon::check {

/// No rank leaves a barrier before all have entered it, blocking or not.
std::string check_barrier(const Team& team);

/// Runs the cases one by one, or starts them all before it waits for any.
std::string check_coll(const Team& team, std::span<const CollCase> cases, bool is_asynchronous);

/// Odd numbers of bytes at odd addresses, and the reductions that a card might do by itself.
std::string check_built_in_types(const Team& team);

/// Named collectives of random sizes and priorities, which each rank submits in an order of its own.
std::string check_named_collectives(const Team& team);

}  // namespace tenon::check
