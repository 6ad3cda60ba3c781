#pragma once

#include "base/team/allocator.hpp"
#include "framework/barrier/barrier.hpp"
#include "framework/coll/coll.hpp"
#include "utils/doorbell.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace tenon::base {

class CollQueue;
class NodeControlBlock;
class Group;
class RemoteMemory;

/// The barrier and coll components that a team's ranks have agreed on. It owns their memory, and implements the
/// services that <tenon/mca/team.h> offers them. The components call those services under the team's lock.
class TeamComponents final : framework::TeamHost {
public:
    struct Deps {
        Heap& heap;
        Allocator& allocator;
        RemoteMemory& memory;
        NodeControlBlock& control_block;
    };

    /// A plan, and the symmetric memory for one set of its components.
    struct ComponentArea {
        std::shared_ptr<const framework::TeamPlan> plan;
        Block area;
    };

    /// Collective. Chooses and creates the components. If any rank cannot use one, all move on to the next. Throws
    /// SettingError, on every rank, if none is left. If `spare` is not null, it gets memory for a second set.
    static std::unique_ptr<TeamComponents> choose(TeamState& team, const Deps& deps,
                                                  const framework::Configuration& configuration,
                                                  std::optional<ComponentArea>* spare = nullptr);

    /// Creates no components: `create_barrier` and `create_coll` do.
    TeamComponents(TeamState& team, const Deps& deps, ComponentArea component_area);
    TeamComponents(const TeamComponents&) = delete;
    TeamComponents& operator=(const TeamComponents&) = delete;
    ~TeamComponents() = default;

    [[nodiscard]] const framework::TeamPlan& plan() const { return *plan_; }
    [[nodiscard]] framework::Barrier& barrier() { return *barrier_; }
    [[nodiscard]] framework::Coll& coll() { return *coll_; }

    /// These two send nothing. They throw framework::Unusable if a component cannot be used.
    void create_barrier(const tenon_team_shape& shape);
    void create_coll(const tenon_team_shape& shape);

    /// Says that the call which starts next has a future, and so may last long without a poll.
    void note_asynchronous_call() { is_next_asynchronous_ = true; }

    /// For the team's calls that no component serves. Null unless the job is recorded. Call it under the team's lock.
    framework::CallRecorder* built_in_recorder();

    /// Destroys the components' objects, and returns their memory. The caller frees it once no peer uses it.
    std::vector<Block> dismantle();

private:
    [[nodiscard]] int job_rank_of(int rank) const noexcept override;
    void signal(int rank, std::size_t offset, std::uint64_t value) override;
    tenon_ticket send(int rank, utils::Bytes data, const framework::Component& user) override;
    tenon_ticket receive(int rank, std::span<std::byte> data, const framework::Component& user) override;
    bool test(tenon_ticket ticket) override;
    std::span<std::byte> memory_of(int rank) override;
    std::byte* allocate(std::size_t size) override;
    void wake(std::span<const int> ranks) noexcept override;

    [[gnu::noinline]] void wake_some(std::span<const int> ranks) const noexcept;

    Deps deps_;
    CollQueue& coll_queue_;
    const Group& group_;
    framework::RecorderPool* recorders_;
    bool is_next_asynchronous_ = false;
    framework::RecorderPool::Loan built_in_recorder_;
    std::vector<utils::Doorbell*> doorbells_;  // of the other members on this node
    std::shared_ptr<const framework::TeamPlan> plan_;
    std::vector<Block> blocks_;  // the ComponentArea's block, and then those from `allocate`
    std::optional<framework::Barrier> barrier_;
    std::optional<framework::Coll> coll_;
};

}  // namespace tenon::base
