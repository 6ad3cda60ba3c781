#include "framework/team/groups.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace tenon::framework {

tenon_team_shape shape_of(std::span<const Site> sites, bool is_oversubscribed, bool nodes_are_mapped) {
    std::map<std::int32_t, std::int32_t> ranks_on;
    std::int32_t most = 0;
    for (const Site& site : sites) most = std::max(most, ++ranks_on[site.node]);
    return {.struct_size = sizeof(tenon_team_shape),
            .ranks = static_cast<std::int32_t>(sites.size()),
            .nodes = static_cast<std::int32_t>(ranks_on.size()),
            .ranks_per_node = most,
            .crowded = is_oversubscribed ? 1 : 0,
            .mapped = ranks_on.size() == 1 && (nodes_are_mapped || most == 1) ? 1 : 0};
}

Groups::Groups(std::span<const Site> sites, int largest, bool is_oversubscribed, bool nodes_are_mapped) {
    std::map<std::pair<std::int32_t, std::int32_t>, std::size_t> open;  // the newest group of each site
    for (const Site& site : sites) {
        const auto rank = static_cast<int>(group_of.size());
        std::size_t& group = open.try_emplace({site.node, site.package}, members.size()).first->second;
        if (group == members.size() || std::ssize(members[group]) == largest) {
            group = members.size();
            members.emplace_back();
            leaders.push_back(rank);
        }
        members[group].push_back(rank);
        group_of.push_back(static_cast<std::int32_t>(group));
    }
    const auto shape_among = [&](const std::vector<int>& ranks) {
        std::vector<Site> theirs;
        theirs.reserve(ranks.size());
        for (const int rank : ranks) theirs.push_back(sites[static_cast<std::size_t>(rank)]);
        return shape_of(theirs, is_oversubscribed, nodes_are_mapped);
    };
    for (const std::vector<int>& group : members) shapes.push_back(shape_among(group));
    shape_of_leaders = shape_among(leaders);
}

}  // namespace tenon::framework
