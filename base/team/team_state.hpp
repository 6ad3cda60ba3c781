#pragma once

#include "base/coll/coll_queue.hpp"
#include "base/coll/control_collectives.hpp"
#include "base/mailbox/mailbox_context.hpp"
#include "base/rma/remote_memory.hpp"
#include "base/team/experiment_switcher.hpp"
#include "base/team/job_map.hpp"
#include "base/team/selection_log.hpp"
#include "base/team/team_components.hpp"
#include "utils/scratch.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::base {

class RpcEngine;
class Pacer;
class MailboxTable;
class TaskPool;
class TeamSettings;
class TwoSided;

/// One rank's state of a team: its members, its queue of collective calls, its components and its pacer. It also has
/// the small collectives on words and strings from which calls such as split and allocate are built. The TeamDispatcher
/// keeps it alive until every rank has closed it.
class TeamState {
public:
    /// The parts of the job that a team uses, or hands on to its own parts. A team passes the same to the teams that
    /// are split from it.
    struct Deps {
        const framework::Configuration& configuration;
        const JobMap& job_map;
        SelectionLog& selection_log;
        TeamSettings& settings;
        Engine& engine;
        EndpointTable& endpoints;
        AmDispatcher& am_dispatcher;
        Rendezvous& rendezvous;
        TwoSided& two_sided;
        TeamDispatcher& team_dispatcher;
        MailboxTable& mailbox_table;
        RpcEngine& rpc_engine;
        TaskPool& tasks;
        TeamComponents::Deps storage;
    };

    /// Held during an API call that consists of several collective steps. The constructor throws UsageError inside a
    /// handler, or if another such call on the team is unfinished. It also recovers the team if an earlier call has
    /// failed.
    class CallGuard {
    public:
        [[gnu::noinline]] CallGuard(TeamState& team, const char* call);
        CallGuard(const CallGuard&) = delete;
        CallGuard& operator=(const CallGuard&) = delete;
        ~CallGuard() { team_.guarded_call_ = nullptr; }

    private:
        TeamState& team_;
    };

    struct RankError {
        int rank;
        std::string reason;
    };

    /// The state that a team's barriers and data calls share. They use it under the team's lock.
    struct CollState {
        bool checks_every_call;                            ///< the parameter coll_check
        std::unique_ptr<SideSwitcher> switcher = nullptr;  ///< only in a live experiment
        std::uint64_t calls_since_sync = 0;                ///< see DataCall::needs_sync
        utils::Scratch space = {};                         ///< for the input of an alltoall in place
    };

    /// Creates a team and adds it to the TeamDispatcher, without sending anything. Call `choose_components` once all
    /// ranks have done this.
    static std::shared_ptr<TeamState> open(const Deps& deps, Group group, std::uint64_t id);
    TeamState(const Deps& deps, Group group, std::uint64_t id);
    TeamState(const TeamState&) = delete;
    TeamState& operator=(const TeamState&) = delete;
    ~TeamState();

    /// Like `open`, for another team of the same job. `in_world` lists its ranks, and must include this rank.
    [[nodiscard]] std::shared_ptr<TeamState> open_sibling(std::vector<int> in_world, std::uint64_t id) const;

    /// Collective.
    void choose_components();

    /// Creates a duplicate of this team, on which the pacer runs its chunks. It is not collective, and sends nothing.
    /// Call it at most once.
    std::shared_ptr<TeamState> open_dup();

    /// Says that this rank makes no more calls on the team. It never waits: the team is freed once all ranks have
    /// closed it.
    void close();

    [[nodiscard]] const params::Registry& parameters() const { return deps_.configuration.parameters(); }
    [[nodiscard]] const JobMap& job_map() const { return deps_.job_map; }
    [[nodiscard]] Engine& engine() const { return deps_.engine; }
    [[nodiscard]] RemoteMemory& memory() const { return deps_.storage.memory; }
    [[nodiscard]] Allocator& allocator() const { return deps_.storage.allocator; }
    [[nodiscard]] TwoSided& two_sided() const { return deps_.two_sided; }
    [[nodiscard]] MailboxTable& mailbox_table() const { return deps_.mailbox_table; }
    [[nodiscard]] const std::shared_ptr<TeamEpoch>& team_epoch() const { return team_epoch_; }
    [[nodiscard]] const Group& group() const { return team_epoch_->group; }
    [[nodiscard]] std::uint64_t id() const { return channel_.id(); }
    [[nodiscard]] int rank() const { return group().rank(); }
    [[nodiscard]] int size() const { return group().size(); }
    [[nodiscard]] const tenon_team_shape& shape() const { return shape_; }
    [[nodiscard]] std::vector<framework::Site> sites() const;
    [[nodiscard]] int ranks_on_this_node() const;

    /// For messages: "the world team", or "a team of 4 ranks".
    [[nodiscard]] std::string name() const;

    [[nodiscard]] CollQueue& coll_queue() { return coll_queue_; }
    [[nodiscard]] Pacer& pacer() const { return *pacer_; }
    [[nodiscard]] AsyncBarrier& async_barrier() { return async_barrier_; }
    [[nodiscard]] TeamComponents& components() const { return *components_; }
    [[nodiscard]] CollState& coll_state() { return coll_state_; }

    /// Switches to the components of the experiment's other side, while no component is in a call.
    void swap_components() noexcept { components_.swap(other_components_); }

    /// The names of the chosen components, separated by commas. Nothing for a framework that is not chosen per team.
    [[nodiscard]] std::optional<std::string> selected(std::string_view framework) const;

    /// Where each rank's heap is mapped in this process, for inline puts and gets. A peer's entry is null until `reach`
    /// has mapped it; the release store there publishes the mapping. A second such table follows, for reads; see
    /// Region::mapped_for_reading.
    [[nodiscard]] const std::atomic<std::byte*>* heaps() const { return heaps_.data(); }

    /// Maps the heap of `rank` if that is possible, and returns its world rank.
    int reach(int rank);

    /// Must come first in each collective API call that holds no CallGuard.
    void prepare_for(const char* call) {
        if (guarded_call_.load(std::memory_order_relaxed) != nullptr || coll_queue_.has_failed()) [[unlikely]] {
            const CallGuard guard(*this, call);  // its constructor throws, or recovers the team
        }
    }

    /// Called instead of an API call whose arguments are invalid. The call fails on all ranks, and throws `error` here.
    [[noreturn, gnu::noinline]] void refuse(const char* call, const std::exception_ptr& error);

    /// Returns a number for a collective object, which is the same on all ranks. Never 0.
    std::uint64_t next_serial() { return ++serial_; }

    /// Frees this rank's `blocks` once all ranks have made this call. It never waits.
    void release(std::vector<Block> blocks);

    /// The functions from here to `settle_releases` are blocking collectives. They throw UsageError, on every rank, if
    /// the ranks' calls differ. This one checks only that.
    void check_agreement(const Call& call) { combine(call, {}, nullptr); }

    template <std::size_t count>
    std::array<std::uint64_t, count> allreduce_max(std::array<std::uint64_t, count> values, const Call& call = a_step) {
        combine(call, values, [](std::uint64_t a, std::uint64_t b) { return std::max(a, b); });
        return values;
    }
    template <std::size_t count>
    std::array<std::uint64_t, count> allreduce_sum(std::array<std::uint64_t, count> values, const Call& call) {
        combine(call, values, add);
        return values;
    }

    void allreduce_sum_in_place(std::span<std::uint64_t> words, const Call& call) { combine(call, words, add); }

    /// Runs one of the control collectives, which has been made for `coll_queue().transfers()`.
    void run_control(const Call& call, utils::PolledCoroutine routine, Activity activity = Activity::collective);

    /// An allgather: returns every rank's words, in rank order.
    std::vector<std::uint64_t> gather(const Call& call, std::span<const std::uint64_t> own);
    std::string bcast_string(const std::string& text, int root);

    /// Returns the lowest rank whose `reason` is not empty, with that reason.
    std::optional<RankError> first_error(const std::string& reason);

    /// Ends a collective API call. No handler of the team's mailboxes sees, before this returns, a message that a
    /// faster rank has sent after its own call. A handler can therefore rely on the object that the API call returns.
    /// The wait runs no task, since a task might wait for such a message.
    void fence_epoch();

    /// Returns once this rank has freed all blocks that every rank had passed to `release` before its own call of this.
    void settle_releases();

private:
    static constexpr Call a_step{.name = "a step of an earlier call"};

    static std::uint64_t add(std::uint64_t a, std::uint64_t b) { return a + b; }

    void combine(const Call& call, std::span<std::uint64_t> words, CombineWords how,
                 Activity activity = Activity::collective);
    void make_components(std::optional<TeamComponents::ComponentArea>* spare);
    bool has_room_for_sides();
    bool make_sides(Experiment& experiment, std::optional<TeamComponents::ComponentArea>* spare);
    void announce(const framework::TeamPlan& plan);
    std::vector<Block> dismantle_components();
    void start_over();
    void dismantle();

    const Deps deps_;
    std::atomic<const char*> guarded_call_ = nullptr;  // the name of the call that holds the CallGuard, or null
    std::unique_ptr<TeamComponents> components_;
    std::shared_ptr<TeamEpoch> team_epoch_;
    tenon_team_shape shape_;
    std::vector<std::atomic<std::byte*>> heaps_;
    std::array<std::string, 2> selected_;  // the names of the barrier and coll components first chosen
    std::uint64_t serial_ = 0;

    CollState coll_state_;
    TeamChannel channel_;
    AsyncBarrier async_barrier_;
    CollQueue coll_queue_;

    // A duplicate team has none of the members below. `spare_area_` holds the memory reserved for the pacer's duplicate
    // team, until the first named collective creates that team.
    std::optional<TeamComponents::ComponentArea> spare_area_;
    std::shared_ptr<TeamState> dup_;
    std::unique_ptr<Pacer> pacer_;
    std::unique_ptr<TeamComponents> other_components_;  // only in a live experiment
};

}  // namespace tenon::base
