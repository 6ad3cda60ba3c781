#pragma once

#include "tools/check/cases/case.hpp"

namespace tenon::check {

inline constexpr const char* coll_clause =
    "coll.h, test: returns TENON_OK once this rank's output is written, no peer will touch its buffers and it has "
    "nothing more to send them";
inline constexpr const char* types_clause =
    "coll.h, tenon_coll_call: elements of any size and alignment, and `reduction` says what `combine` does";
inline constexpr const char* signature_clause =
    "coll.h, signature: stays pending if the ranks' calls differ; then cancel, or else destroy, abandons the call";
inline constexpr const char* miscount_clause =
    "coll.h, offsets: if a pair of ranks disagree on a size in an alltoallv, the call must end in TENON_MISUSE";

/// The cases of coll components that run in the simulator: those that compare results, and the others.
Cases simulated_coll_cases();
Cases coll_robustness_cases();

}  // namespace tenon::check
