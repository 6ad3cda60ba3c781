#pragma once

#include "base/coll/coll_queue.hpp"
#include "base/coll/control_allreduce.hpp"
#include "base/mailbox/mailbox_context.hpp"
#include "base/team/experiment_switcher.hpp"
#include "base/team/job_map.hpp"
#include "base/team/selection_log.hpp"
#include "base/team/team_components.hpp"
#include "utils/scratch.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <string>

namespace tenon::base {

class RpcEngine;
class Pacer;
class MailboxTable;
class TaskPool;

/// One rank's part of a team, and the small agreements that its other calls are built from. Those are collective too.
/// The switchboard keeps it until every rank has closed it.
class TeamState {
public:
    /// The parts of the job that a team uses, or hands on to its own parts. A team passes the same to the teams that
    /// are split from it.
    struct Deps {
        const framework::Configuration& configuration;
        const JobMap& job_map;
        SelectionLog& selection_log;
        Experiment* experiment;  ///< null unless there is one
        Engine& engine;
        EndpointTable& endpoints;
        AmDispatcher& am_dispatcher;
        TeamDispatcher& team_dispatcher;
        MailboxTable& mailbox_table;
        RpcEngine& rpc_engine;
        TaskPool& tasks;
        TeamComponents::Deps storage;
    };

    /// Held for a call of the program's that takes several meetings. It refuses one from a handler, or beside another.
    class CallGuard {
    public:
        [[gnu::noinline]] CallGuard(TeamState& team, const char* call);
        CallGuard(const CallGuard&) = delete;
        CallGuard& operator=(const CallGuard&) = delete;
        ~CallGuard() { team_.guard_ = nullptr; }

    private:
        TeamState& team_;
    };

    struct RankError {
        int rank;
        std::string reason;
    };

    /// What a team's data calls share. They use it under the team's lock.
    struct CollState {
        bool checks_every_call;
        std::unique_ptr<SideSwitcher> switcher = nullptr;  ///< only in a live experiment
        std::uint64_t calls_since_sync = 0;
        utils::Scratch space = {};
    };

    /// It sends nothing. When all ranks have done this, `choose_components` must follow.
    static std::shared_ptr<TeamState> open(const Deps& deps, Group group, std::uint64_t id);
    TeamState(const Deps& deps, Group group, std::uint64_t id);
    TeamState(const TeamState&) = delete;
    TeamState& operator=(const TeamState&) = delete;
    ~TeamState();

    /// Like `open`, for another team of the same job. `in_world` lists its ranks, and must include this rank.
    [[nodiscard]] std::shared_ptr<TeamState> open_sibling(std::vector<int> in_world, std::uint64_t id) const;

    void choose_components();

    /// A second team of the same ranks, for the pacer. It is not collective, and sends nothing. Once at most.
    std::shared_ptr<TeamState> open_dup();

    /// Never waits. No call follows.
    void close();

    [[nodiscard]] const params::Registry& parameters() const { return deps_.configuration.parameters(); }
    [[nodiscard]] const JobMap& job_map() const { return deps_.job_map; }
    [[nodiscard]] Engine& engine() const { return deps_.engine; }
    [[nodiscard]] RemoteMemory& memory() const { return deps_.storage.memory; }
    [[nodiscard]] Allocator& allocator() const { return deps_.storage.allocator; }
    [[nodiscard]] MailboxTable& mailbox_table() const { return deps_.mailbox_table; }
    [[nodiscard]] const std::shared_ptr<TeamEpoch>& team_epoch() const { return team_epoch_; }
    [[nodiscard]] const Group& group() const { return team_epoch_->group; }
    [[nodiscard]] int rank() const { return group().rank(); }
    [[nodiscard]] int size() const { return group().size(); }
    [[nodiscard]] const tenon_team_shape& shape() const { return shape_; }
    [[nodiscard]] std::vector<framework::Site> sites() const;
    [[nodiscard]] int ranks_on_this_node() const;

    /// "the world team"
    [[nodiscard]] std::string name() const;

    [[nodiscard]] CollQueue& coll_queue() { return coll_queue_; }
    [[nodiscard]] Pacer& pacer() const { return *pacer_; }
    [[nodiscard]] AsyncBarrier& async_barrier() { return async_barrier_; }
    [[nodiscard]] TeamComponents& components() const { return *components_; }
    [[nodiscard]] CollState& coll_state() { return coll_state_; }

    /// Between two calls, for the other side of an experiment.
    void swap_components() noexcept { components_.swap(other_components_); }

    /// Comma-separated, or nothing for a framework that is not chosen per team.
    [[nodiscard]] std::optional<std::string> selected(std::string_view framework) const;

    /// For inline access: each rank's heap in this address space, or null until `reach`.
    [[nodiscard]] const std::atomic<std::byte*>* heaps() const { return heaps_.data(); }

    /// Attaches that rank's heap, and returns its rank in the world.
    int reach(int rank);

    /// Comes before each call of the program's that takes no Turn.
    void prepare_for(const char* call) {
        if (guard_.load(std::memory_order_relaxed) != nullptr || coll_queue_.has_failed()) [[unlikely]] {
            const CallGuard guard(*this, call);  // it refuses, or starts over
        }
    }

    /// For a call of the program's whose arguments are wrong. It fails on all ranks, and here with `error`.
    [[noreturn, gnu::noinline]] void refuse(const char* call, const std::exception_ptr& error);

    /// Names a collective object alike on all ranks. Never 0.
    std::uint64_t next_serial() { return ++serial_; }

    /// Gives this rank's blocks back once all ranks have made this call. It never waits.
    void release(std::vector<Block> blocks);

    /// These throw UsageError, on every rank, if their calls differ.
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

    /// Every rank's words, end to end.
    std::vector<std::uint64_t> gather(const Call& call, std::span<const std::uint64_t> own);
    std::string bcast_string(const std::string& text, int root);

    /// The lowest rank whose `reason` is not empty.
    std::optional<RankError> first_error(const std::string& reason);

    /// Ends a collective so that no handler of the team's sees, inside it, what a faster rank has sent after it. A
    /// handler can then rely on the object that the call returns. It runs no task, which might wait for such a message.
    void fence_epoch();

    /// Returns when this rank has taken back all of the team's that every rank had released before its own call.
    void settle_releases();

private:
    static constexpr Call a_step{.name = "a step of an earlier call"};

    static std::uint64_t add(std::uint64_t a, std::uint64_t b) { return a + b; }

    void combine(const Call& call, std::span<std::uint64_t> words, CombineWords how,
                 Activity activity = Activity::collective);
    void make_components(std::optional<TeamComponents::ComponentArea>* spare);
    void announce(const framework::TeamPlan& plan);
    std::vector<Block> dismantle_components();
    void start_over();
    void dismantle();

    const Deps deps_;
    std::atomic<const char*> guard_ = nullptr;
    std::unique_ptr<TeamComponents> components_;
    std::shared_ptr<TeamEpoch> team_epoch_;
    tenon_team_shape shape_;
    std::vector<std::atomic<std::byte*>> heaps_;
    std::array<std::string, 2> selected_;  // for barrier and coll, at first
    std::uint64_t serial_ = 0;

    CollState coll_state_;
    TeamChannel post_;
    AsyncBarrier async_barrier_;
    CollQueue coll_queue_;

    // A channel has none of these. A team has the lot for its channel until it has the channel.
    std::optional<TeamComponents::ComponentArea> spare_area_;
    std::shared_ptr<TeamState> dup_;
    std::unique_ptr<Pacer> pacer_;
    std::unique_ptr<TeamComponents> other_components_;  // only in a live experiment
};

}  // namespace tenon::base
