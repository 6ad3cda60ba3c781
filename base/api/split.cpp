// The methods of Team that create other teams. Each of them is a split by color and key, as in MPI_Comm_split.
#include <tenon/team.hpp>

#include "base/api/team_hold.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace tenon {
namespace {

using base::TeamState;

constexpr int left_out = -1;

/// Gathers all ranks' colors and keys, and opens this rank's new team without sending on it. Returns null if `color` is
/// negative.
std::shared_ptr<base::TeamHold> open_team(const base::TeamHold& hold, const base::Call& call, int color, int key) {
    struct SplitRequest {
        int color;
        int key;
        std::uint64_t id;  // becomes the new team's id if this rank is its rank 0
    };
    using Words = std::array<std::uint64_t, 2>;
    TeamState& parent = hold.team();
    const std::vector<std::uint64_t> words =
        parent.gather(call, std::bit_cast<Words>(SplitRequest{color, key, hold.job().team_dispatcher().draw_id()}));
    if (color < 0) return nullptr;

    std::vector<std::tuple<int, int, std::uint64_t>> joining;  // key, rank and id
    for (int rank = 0; rank < parent.size(); ++rank) {
        const std::size_t first = 2 * static_cast<std::size_t>(rank);
        const auto request = std::bit_cast<SplitRequest>(Words{words[first], words[first + 1]});
        if (request.color == color) joining.emplace_back(request.key, rank, request.id);
    }
    std::ranges::sort(joining);
    std::vector<int> in_world;
    in_world.reserve(joining.size());
    for (const auto& one : joining) in_world.push_back(parent.group().in_world(std::get<1>(one)));
    return hold.open_sibling(std::move(in_world), std::get<2>(joining.front()));
}

Team split_team(const base::TeamHold& parent_hold, const base::Call& call, int color, int key) {
    TeamState& parent = parent_hold.team();
    const TeamState::CallGuard guard(parent, call.name.text);
    std::shared_ptr<base::TeamHold> hold = open_team(parent_hold, call, color, key);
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

[[noreturn]] void refuse_subset(TeamState& team, const std::string& why) {
    team.refuse("subset",
                std::make_exception_ptr(UsageError(fmt::format("the team has {} ranks, and {}", team.size(), why))));
}

}  // namespace

Team Team::split(int color, int key) const { return split_team(*hold(), {.name = "split"}, color, key); }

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
    std::vector<int> new_ranks(static_cast<std::size_t>(state().size()), left_out);
    base::Call call{.name = "subset", .digest = 2};
    for (std::size_t new_rank = 0; new_rank < ranks.size(); ++new_rank) {
        const int member = ranks[new_rank];
        if (member < 0 || member >= size()) refuse_subset(state(), fmt::format("rank {} is out of range", member));
        if (std::exchange(new_ranks[static_cast<std::size_t>(member)], static_cast<int>(new_rank)) != left_out)
            refuse_subset(state(), fmt::format("rank {} is in the subset twice", member));
        call.digest = utils::mix(call.digest, static_cast<std::uint64_t>(member));
    }
    const int own = new_ranks.at(static_cast<std::size_t>(rank()));
    return split_team(*hold(), call, own == left_out ? left_out : 0, own);
}

Team Team::split_by_node() const {
    const base::JobMap& job_map = state().job_map();
    return split_team(*hold(), {.name = "split_by_node"}, job_map.node_of(job_map.rank), 0);
}

Team Team::node_leaders() const {
    const std::vector<framework::Site> sites = state().sites();
    const auto leader = std::ranges::find(sites, sites[static_cast<std::size_t>(rank())].node, &framework::Site::node);
    return split_team(*hold(), {.name = "node_leaders"}, leader - sites.begin() == rank() ? 0 : left_out, 0);
}

}  // namespace tenon
