// The wildcards of Team::receive and Team::probe, and what those calls return.
#pragma once

#include <cstddef>
#include <limits>

namespace tenon {

/// Their values are far from any rank or tag, so that one computed wrongly is an error and not a wildcard.
inline constexpr int any_rank = std::numeric_limits<int>::min();
inline constexpr int any_tag = std::numeric_limits<int>::min() + 1;

/// Describes a message that has been received or probed.
struct Status {
    int source;  ///< the sender's rank in the team
    int tag;
    std::size_t count;  ///< of its elements
};

}  // namespace tenon
