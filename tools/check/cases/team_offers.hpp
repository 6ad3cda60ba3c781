// Checks that the ranks of a simulated team agree, as far as a barrier or coll component is responsible for that.
#pragma once

#include "tools/check/cases/simulated_teams.hpp"

namespace tenon::check {

/// Checks that each rank makes the same offer, also when it is asked again, and that `query` respects `struct_size`.
void compare_offers(Standalone& standalone);

/// For each of the component's parameters that is not uniform, gives every other rank another value. The offers must
/// stay equal, and `check` must pass.
void with_unequal_parameters(Standalone& standalone, const TeamCheck& check);

inline constexpr const char* offer_clause =
    "barrier.h, query: the offer may depend only on the shape and on uniform parameters, and ends at `struct_size`";
inline constexpr const char* uniform_clause =
    "parameter.h, TENON_PARAMETER_UNIFORM: a parameter that the ranks must agree on has this flag";

}  // namespace tenon::check
