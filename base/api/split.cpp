// The methods of Team that create other teams. Only `split` has to ask the other ranks who the members are.
#include <tenon/team.hpp>

#include "base/api/team_hold.hpp"
#include "base/coll/control_split.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace tenon {
namespace {

using base::TeamState;

/// Collective. `find` returns the control collective that completes the NewTeam.
template <class Find>
Team make_team(const base::TeamHold& parent_hold, const base::Call& call, std::vector<int> members, Find find) {
    TeamState& parent = parent_hold.team();
    const TeamState::CallGuard guard(parent, call.name.text);
    base::NewTeam team{std::move(members), parent_hold.job().team_dispatcher().draw_id()};
    parent.run_control(call, find(parent.coll_queue().transfers(), parent.group(), team));
    for (int& member : team.members) member = parent.group().in_world(member);
    std::shared_ptr<base::TeamHold> hold =
        team.members.empty() ? nullptr : parent_hold.open_sibling(std::move(team.members), team.id);
    parent.check_agreement(call);
    // If one new team fails to choose its components, the others go on. So its ranks still take part in the parent's
    // fence, and throw afterwards.
    std::exception_ptr error;
    try {
        if (hold) hold->team().choose_components();
    } catch (const Error&) {
        error = std::current_exception();
    }
    parent.fence_epoch();
    if (error) std::rethrow_exception(error);
    return hold ? Team(std::move(hold)) : Team();
}

/// Collective. Makes a team of known members. A rank that is not among them gets an empty Team.
Team make_team_of(const base::TeamHold& parent_hold, const base::Call& call, std::vector<int> members) {
    if (std::ranges::find(members, parent_hold.team().rank()) == members.end()) members.clear();
    return make_team(parent_hold, call, std::move(members), base::control_share_id);
}

[[noreturn]] void refuse_subset(TeamState& team, const std::string& why) {
    team.refuse("subset",
                std::make_exception_ptr(UsageError(fmt::format("the team has {} ranks, and {}", team.size(), why))));
}

}  // namespace

Team Team::split(int color, int key) const {
    const auto find = [=](base::Transfers& transfers, const base::Group& parent, base::NewTeam& team) {
        return base::control_split(transfers, parent, color, key, team);
    };
    return make_team(*hold(), {.name = "split"}, {}, find);
}

Team Team::strided_subset(int first, int count, int stride) const {
    if (count < 0 || count > state().size()) refuse_subset(state(), fmt::format("it has no subset of {}", count));
    std::vector<int> ranks;
    for (std::int64_t rank = first; std::ssize(ranks) < count; rank += stride) {
        if (rank < 0 || rank >= size())
            refuse_subset(
                state(), fmt::format("{} ranks from {} with a stride of {} reach rank {}", count, first, stride, rank));
        ranks.push_back(static_cast<int>(rank));
    }
    return subset(ranks);
}

Team Team::subset(const std::vector<int>& ranks) const {
    std::vector<bool> is_member(static_cast<std::size_t>(state().size()));
    base::Call call{.name = "subset", .digest = 2};
    for (const int member : ranks) {
        if (member < 0 || member >= size()) refuse_subset(state(), fmt::format("rank {} is out of range", member));
        if (is_member[static_cast<std::size_t>(member)])
            refuse_subset(state(), fmt::format("rank {} is in the subset twice", member));
        is_member[static_cast<std::size_t>(member)] = true;
        call.digest = utils::mix(call.digest, static_cast<std::uint64_t>(member));
    }
    return make_team_of(*hold(), call, ranks);
}

Team Team::split_by_node() const {
    const std::vector<framework::Site> sites = state().sites();
    std::vector<int> members;
    for (int member = 0; const framework::Site& site : sites) {
        if (site.node == sites[static_cast<std::size_t>(rank())].node) members.push_back(member);
        ++member;
    }
    return make_team_of(*hold(), {.name = "split_by_node"}, std::move(members));
}

Team Team::node_leaders() const {
    std::set<std::int32_t> nodes;
    std::vector<int> leaders;
    for (int member = 0; const framework::Site& site : state().sites()) {
        if (nodes.insert(site.node).second) leaders.push_back(member);
        ++member;
    }
    return make_team_of(*hold(), {.name = "node_leaders"}, std::move(leaders));
}

}  // namespace tenon
