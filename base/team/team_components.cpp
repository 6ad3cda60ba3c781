#include "base/team/team_components.hpp"

#include "base/team/team_state.hpp"
#include "base/topology/machine.hpp"
#include "framework/team/plan.hpp"
#include "utils/string_list.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>

namespace tenon::base {
namespace {

using framework::Plan;
using framework::Site;
using framework::TeamPlan;

/// The components that the team must not use, with the reasons, for PlanInputs::bans. They are equal on all ranks.
using Bans = std::map<std::string, std::string>;

// Collective. Fills in the CPU package of each rank.
void add_packages(TeamState& team, std::vector<Site>& sites) {
    const int own = Machine(team.job_map().cpus).package();
    const std::vector<std::uint64_t> packages =
        team.gather({.name = "a survey of packages"}, {{static_cast<std::uint32_t>(own)}});
    for (std::size_t rank = 0; rank < sites.size(); ++rank)
        sites[rank].package = static_cast<std::int32_t>(packages[rank]);
}

/// Packs a list with an entry for each component in the plan: what it is used for, its framework and its name.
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

/// Finds the first component in another rank's list that this rank has rejected. Returns its name and the reason,
/// packed, or an empty string.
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

// Collective. `refusal` is empty, or a component's FRAMEWORK_NAME and a reason, packed. Bans the component that the
// lowest rank names. Returns false if no rank names one, or if it was banned already.
bool ban_first_refused(TeamState& team, const std::string& refusal, Bans& bans) {
    const auto rank_error = team.first_error(refusal);
    if (!rank_error) return false;
    const utils::StringList parts = utils::unpack(rank_error->reason);
    return bans
        .emplace(parts.at(0), fmt::format("on rank {}, {}", team.group().in_world(rank_error->rank), parts.at(1)))
        .second;
}

// Collective. Throws SettingError if some component has answered differently on rank 0 and on another rank.
void compare_offers(TeamState& team, const TeamPlan& plan) {
    const auto entry_for = [](const auto& offer) {
        return fmt::format("{} {}", offer.first->host().owner(), offer.second);
    };
    utils::StringList own;
    std::ranges::transform(plan.offers, std::back_inserter(own), entry_for);
    const utils::StringList first = utils::unpack(team.bcast_string(utils::pack(own), 0));
    std::string fault;
    for (const auto& offer : plan.offers) {
        const auto is_same_component = [&](const std::string& entry) {
            return entry.starts_with(offer.first->host().owner() + ' ');
        };
        if (std::ranges::none_of(first, is_same_component) || std::ranges::count(first, entry_for(offer)) != 0)
            continue;
        fault = offer.first->blame(
            fmt::format("makes different offers on ranks 0 and {} of {}, unless those have different builds of it",
                        team.rank(), team.name()),
            "barrier.h and coll.h, query and priority_for: the answer may depend only on the shape and on uniform "
            "parameters");
    }
    if (const auto rank_error = team.first_error(fault)) throw SettingError(rank_error->reason);
}

// Collective. Brings the ranks to one plan, although a component may be missing, or may decline, on only some of them.
// Throws SettingError, on every rank, if there is no plan that all can follow.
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

        // If two ranks' plans differ, one of them uses a component that the other cannot. Ban it on all ranks, and plan
        // again.
        const auto is_refused = [&](std::uint64_t fingerprint) {
            const int rank = team.first_error(own == fingerprint ? "mine" : "").value().rank;
            return ban_first_refused(team, refusal_of(team.bcast_string(list_of_uses(plan), rank), selections), bans);
        };
        if (is_refused(most) || is_refused(~inverse_of_least)) continue;
        if (const auto rank_error = team.first_error(error)) throw SettingError(rank_error->reason);
        compare_offers(team, plan.value());
        throw SettingError(
            fmt::format("the ranks of {} choose different barrier or coll components. Give all nodes the same "
                        "modules, and the same coll_rules_file",
                        team.name()));
    }
}

}  // namespace

std::unique_ptr<TeamComponents> TeamComponents::choose(TeamState& team, const Deps& deps,
                                                       const framework::Configuration& configuration,
                                                       std::optional<ComponentArea>* spare) {
    for (Bans bans;;) {
        const auto plan = std::make_shared<const framework::TeamPlan>(agree_on_plan(team, configuration, bans));
        const std::size_t size = plan->area_size;
        const Block both =
            deps.allocator.allocate(team, spare == nullptr ? size : 2 * size, detail::ElementType::of<std::byte>(),
                                    utils::false_sharing_size, Heap::Use::component);
        auto components = std::make_unique<TeamComponents>(team, deps, ComponentArea{plan, {both.offset, size}});
        const Block second{both.offset + size, both.size - size};
        std::string refusal;
        try {
            components->create_barrier(team.shape());
            components->create_coll(team.shape());
        } catch (const framework::Unusable& unusable) {
            refusal = utils::pack({unusable.owner, unusable.what()});
        }
        if (!ban_first_refused(team, refusal, bans)) {
            if (spare != nullptr) *spare = {plan, second};
            return components;
        }
        std::vector<Block> blocks = components->dismantle();
        if (spare != nullptr) blocks.push_back(second);
        team.release(std::move(blocks));
    }
}

TeamComponents::TeamComponents(TeamState& team, const Deps& deps, ComponentArea component_area)
    : deps_(deps),
      coll_queue_(team.coll_queue()),
      group_(team.group()),
      recorders_(team.job_map().recorders),
      plan_(std::move(component_area.plan)),
      blocks_{component_area.area} {
    for (const int rank : team.job_map().local_ranks) {
        if (rank != team.job_map().rank && group_.from_world(rank) >= 0)
            doorbells_.push_back(deps_.control_block.doorbell_of(rank));
    }
}

void TeamComponents::create_barrier(const tenon_team_shape& shape) {
    barrier_.emplace(plan_->barrier,
                     framework::TeamBinding{
                         *this, blocks_.front().offset, shape, group_.rank(), {}, recorders_, &is_next_asynchronous_});
}

void TeamComponents::create_coll(const tenon_team_shape& shape) {
    coll_.emplace(plan_->coll,
                  framework::TeamBinding{
                      *this, blocks_.front().offset, shape, group_.rank(), {}, recorders_, &is_next_asynchronous_});
}

framework::CallRecorder* TeamComponents::built_in_recorder() {
    if (recorders_ != nullptr && !built_in_recorder_)
        built_in_recorder_ = recorders_->borrow(framework::RecorderPool::Taker::runtime, "built-in");
    return built_in_recorder_.get();
}

std::vector<Block> TeamComponents::dismantle() {
    coll_.reset();
    barrier_.reset();
    return std::exchange(blocks_, {});
}

int TeamComponents::job_rank_of(int rank) const noexcept { return group_.in_world(rank); }

void TeamComponents::signal(int rank, std::size_t offset, std::uint64_t value) {
    coll_queue_.transfers().note_packet(rank, deps_.memory.signal(group_.in_world(rank), offset, value));
    coll_queue_.note_progress();
}

tenon_ticket TeamComponents::send(int rank, utils::Bytes data, const framework::Component& user) {
    coll_queue_.transfers().note_user(user);
    return coll_queue_.transfers().send(rank, data);
}

tenon_ticket TeamComponents::receive(int rank, std::span<std::byte> data, const framework::Component& user) {
    coll_queue_.transfers().note_user(user);
    return coll_queue_.transfers().receive(rank, data);
}

bool TeamComponents::test(tenon_ticket ticket) { return coll_queue_.transfers().test(ticket); }

std::span<std::byte> TeamComponents::memory_of(int rank) {
    std::byte* const heap = deps_.memory.mapped(group_.in_world(rank));
    return {heap, heap == nullptr ? 0 : deps_.heap.bytes().size()};
}

std::byte* TeamComponents::allocate(std::size_t size) {
    const Block block = deps_.allocator.allocate_own(size);
    blocks_.push_back(block);
    return &deps_.heap.bytes()[block.offset];
}

void TeamComponents::wake(std::span<const int> ranks) noexcept {
    coll_queue_.note_progress();
    if (!ranks.empty()) return wake_some(ranks);
    for (utils::Doorbell* doorbell : doorbells_) doorbell->ring();
}

void TeamComponents::wake_some(std::span<const int> ranks) const noexcept {
    for (const int rank : ranks) deps_.control_block.wake(group_.in_world(rank));
}

}  // namespace tenon::base
