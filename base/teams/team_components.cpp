#include "base/teams/team_components.hpp"

#include "base/runtime/job.hpp"
#include "base/teams/agree_on_plan.hpp"
#include "utils/string_list.hpp"

namespace tenon::base {

std::unique_ptr<TeamComponents> TeamComponents::choose(TeamState& team, const framework::Configuration& configuration,
                                                       std::optional<Lot>* spare) {
    for (Bans bans;;) {
        const auto plan = std::make_shared<const framework::TeamPlan>(agree_on_plan(team, configuration, bans));
        const std::size_t size = plan->area_size;
        const Block both = allocate_block(team, spare == nullptr ? size : 2 * size,
                                          detail::ElementType::of<std::byte>(), utils::line_pair);
        auto components = std::make_unique<TeamComponents>(team, Lot{plan, {both.offset, size}});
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

TeamComponents::TeamComponents(TeamState& team, Lot lot)
    : job_(team.job()),
      agenda_(team.agenda()),
      members_(team.members()),
      memory_(job_.memory()),
      plan_(std::move(lot.plan)),
      blocks_{lot.area} {
    for (const int rank : job_.place().local_ranks) {
        if (rank != job_.place().rank && members_.from_world(rank) >= 0)
            doorbells_.push_back(job_.board().doorbell_of(rank));
    }
}

void TeamComponents::create_barrier(const tenon_team_shape& shape) {
    barrier_.emplace(plan_->barrier, framework::Seat{*this, blocks_.front().offset, shape, members_.rank()});
}

void TeamComponents::create_coll(const tenon_team_shape& shape) {
    coll_.emplace(plan_->coll, framework::Seat{*this, blocks_.front().offset, shape, members_.rank()});
}

std::vector<Block> TeamComponents::dismantle() {
    coll_.reset();
    barrier_.reset();
    return std::exchange(blocks_, {});
}

int TeamComponents::job_rank_of(int rank) const noexcept { return members_.in_world(rank); }

void TeamComponents::signal(int rank, std::size_t offset, std::uint64_t value) {
    agenda_.transfers().note_packet(rank, memory_.signal(members_.in_world(rank), offset, value));
    agenda_.note_progress();
}

tenon_ticket TeamComponents::send(int rank, utils::Bytes data) { return agenda_.transfers().send(rank, data); }

tenon_ticket TeamComponents::receive(int rank, std::span<std::byte> data) {
    return agenda_.transfers().receive(rank, data);
}

bool TeamComponents::test(tenon_ticket ticket) { return agenda_.transfers().test(ticket); }

std::span<std::byte> TeamComponents::memory_of(int rank) {
    std::byte* const heap = memory_.mapped(members_.in_world(rank));
    return {heap, heap == nullptr ? 0 : job_.heap().bytes().size()};
}

std::byte* TeamComponents::allocate(std::size_t size) {
    const Block block = allocate_own_block(job_, size);
    blocks_.push_back(block);
    return &job_.heap().bytes()[block.offset];
}

void TeamComponents::wake(std::span<const int> ranks) noexcept {
    agenda_.note_progress();
    if (!ranks.empty()) return wake_some(ranks);
    for (utils::Doorbell* doorbell : doorbells_) doorbell->ring();
}

void TeamComponents::wake_some(std::span<const int> ranks) const noexcept {
    for (const int rank : ranks) job_.board().wake(members_.in_world(rank));
}

}  // namespace tenon::base
