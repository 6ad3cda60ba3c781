#include "base/team/team_components.hpp"

#include "base/team/agree_on_plan.hpp"
#include "base/team/team_state.hpp"
#include "utils/string_list.hpp"

namespace tenon::base {

std::unique_ptr<TeamComponents> TeamComponents::choose(TeamState& team, const Deps& deps,
                                                       const framework::Configuration& configuration,
                                                       std::optional<ComponentArea>* spare) {
    for (Bans bans;;) {
        const auto plan = std::make_shared<const framework::TeamPlan>(agree_on_plan(team, configuration, bans));
        const std::size_t size = plan->area_size;
        const Block both = deps.allocator.allocate(team, spare == nullptr ? size : 2 * size,
                                                   detail::ElementType::of<std::byte>(), utils::false_sharing_size);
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

TeamComponents::TeamComponents(TeamState& team, const Deps& deps, ComponentArea lot)
    : deps_(deps), coll_queue_(team.coll_queue()), group_(team.group()), plan_(std::move(lot.plan)), blocks_{lot.area} {
    for (const int rank : team.job_map().local_ranks) {
        if (rank != team.job_map().rank && group_.from_world(rank) >= 0)
            doorbells_.push_back(deps_.control_block.doorbell_of(rank));
    }
}

void TeamComponents::create_barrier(const tenon_team_shape& shape) {
    barrier_.emplace(plan_->barrier, framework::TeamBinding{*this, blocks_.front().offset, shape, group_.rank()});
}

void TeamComponents::create_coll(const tenon_team_shape& shape) {
    coll_.emplace(plan_->coll, framework::TeamBinding{*this, blocks_.front().offset, shape, group_.rank()});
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

tenon_ticket TeamComponents::send(int rank, utils::Bytes data) { return coll_queue_.transfers().send(rank, data); }

tenon_ticket TeamComponents::receive(int rank, std::span<std::byte> data) {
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
