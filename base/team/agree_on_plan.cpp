#include "base/team/agree_on_plan.hpp"

#include "base/team/team_state.hpp"
#include "base/topology/machine.hpp"
#include "utils/string_list.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <optional>

namespace tenon::base {
namespace {

using framework::Plan;
using framework::Site;
using framework::TeamPlan;

void add_packages(TeamState& team, std::vector<Site>& sites) {
    const int own = Machine(team.job_map().cpus).package();
    const std::vector<std::uint64_t> packages =
        team.gather({.name = "a survey of packages"}, {{static_cast<std::uint32_t>(own)}});
    for (std::size_t rank = 0; rank < sites.size(); ++rank)
        sites[rank].package = static_cast<std::int32_t>(packages[rank]);
}

/// For each component in use: what it is used for, its framework and its name.
std::string list_of_uses(const std::optional<TeamPlan>& whole) {
    utils::StringList uses;
    for (const Plan* plan : whole ? whole->all() : std::vector<const Plan*>()) {
        const framework::Selection& selection = plan->selection;
        for (const std::string& name : selection.chosen()) {
            uses.push_back(utils::pack({selection.subject(), selection.framework().name, name}));
        }
    }
    return utils::pack(uses);
}

/// The first of another rank's uses that this one has turned down.
std::string refusal_of(const std::string& their_uses, const std::vector<framework::Selection>& selections) {
    for (const std::string& packed : utils::unpack(their_uses)) {
        const utils::StringList use = utils::unpack(packed);
        for (const framework::Selection& selection : selections) {
            if (selection.subject() != use.at(0) || selection.framework().name != use.at(1)) continue;
            if (const std::optional<std::string> reason = selection.reason_against(use.at(2)))
                return utils::pack({use.at(1) + "_" + use.at(2), *reason});
        }
    }
    return {};
}

}  // namespace

TeamPlan agree_on_plan(TeamState& team, const framework::Configuration& configuration, Bans& bans) {
    const JobMap& job_map = team.job_map();
    std::vector<Site> sites;
    bool has_packages = false;
    bool wants_packages = false;
    const auto divide = [&](std::uint32_t grouping, int largest) {
        const bool by_package = grouping == TENON_GROUPING_PACKAGE;
        wants_packages |= by_package && !has_packages;
        return framework::Groups(by_package && has_packages ? sites : team.sites(), largest, job_map.is_oversubscribed,
                                 job_map.nodes_are_mapped);
    };
    for (;; wants_packages = false) {
        std::vector<framework::Selection> selections;
        std::optional<TeamPlan> plan;
        std::string error;
        try {
            const std::string& transport =
                team.shape().nodes > 1 ? job_map.transport_between_nodes : job_map.transport_in_nodes;
            plan.emplace(
                TeamPlan::make(configuration, {team.name(), team.shape(), transport, divide, bans}, &selections));
        } catch (const SettingError& caught) {
            error = caught.what();
        }
        const std::uint64_t own = plan ? plan->fingerprint() | 1 : 0;
        const auto [most, inverse_of_least, any_wants] =
            team.allreduce_max(std::array{own, ~own, std::uint64_t{wants_packages}});
        if (any_wants != 0) {
            add_packages(team, sites = team.sites());
            has_packages = true;
            continue;
        }
        if (most == ~inverse_of_least && plan) return std::move(*plan);

        // One of two ranks whose plans differ uses something that the other cannot.
        const auto is_refused = [&](std::uint64_t fingerprint) {
            const int rank = team.first_error(own == fingerprint ? "mine" : "").value().rank;
            return ban_first_refused(team, refusal_of(team.bcast_string(list_of_uses(plan), rank), selections), bans);
        };
        if (is_refused(most) || is_refused(~inverse_of_least)) continue;
        if (const auto rank_error = team.first_error(error)) throw SettingError(rank_error->reason);
        throw SettingError(
            fmt::format("the ranks of {} choose different barrier or coll components. Give all nodes the same "
                        "modules, and the same coll_rules_file",
                        team.name()));
    }
}

bool ban_first_refused(TeamState& team, const std::string& refusal, Bans& bans) {
    const auto rank_error = team.first_error(refusal);
    if (!rank_error) return false;
    const utils::StringList parts = utils::unpack(rank_error->reason);
    return bans
        .emplace(parts.at(0), fmt::format("on rank {}, {}", team.group().in_world(rank_error->rank), parts.at(1)))
        .second;
}

}  // namespace tenon::base
