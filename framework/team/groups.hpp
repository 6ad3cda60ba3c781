#pragma once

#include <tenon/mca/team.h>

#include <cstdint>
#include <span>
#include <vector>

namespace tenon::framework {

/// The node and CPU package where a rank runs. The numbers are only compared for equality.
struct Site {
    std::int32_t node = 0;
    std::int32_t package = 0;
};

/// The shape of a team whose rank i runs at `sites[i]`.
tenon_team_shape shape_of(std::span<const Site> sites, bool is_oversubscribed, bool nodes_are_mapped);

/// A team divided into groups for a composite component. Ranks with the same Site form a group, and the lowest rank of
/// each group is its leader.
struct Groups {
    /// A group has at most `largest` ranks, unless that is 0.
    Groups(std::span<const Site> sites, int largest, bool is_oversubscribed, bool nodes_are_mapped);

    std::vector<std::int32_t> group_of;
    std::vector<std::vector<int>> members;
    std::vector<int> leaders;
    std::vector<tenon_team_shape> shapes;  ///< of each group
    tenon_team_shape shape_of_leaders;
};

}  // namespace tenon::framework
