#pragma once

#include "base/collectives/agenda.hpp"
#include "base/collectives/meeting.hpp"
#include "base/experiment/steering.hpp"
#include "base/messages/postage.hpp"
#include "base/teams/team_components.hpp"
#include "utils/work_space.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <string>

namespace tenon::base {

class Pacer;

/// One rank's part of a team, and the small agreements that its other calls are built from. Those are collective too.
/// The switchboard keeps it until every rank has closed it.
class TeamState {
public:
    /// Held for a call of the program's that takes several meetings. It refuses one from a handler, or beside another.
    class Turn {
    public:
        [[gnu::noinline]] Turn(TeamState& team, const char* call);
        Turn(const Turn&) = delete;
        Turn& operator=(const Turn&) = delete;
        ~Turn() { team_.turn_ = nullptr; }

    private:
        TeamState& team_;
    };

    struct Objection {
        int rank;
        std::string reason;
    };

    /// What a team's data calls share. They use it under the team's lock.
    struct Desk {
        bool checks_every_call;
        std::unique_ptr<Steering> steering = nullptr;  ///< only in a live experiment
        std::uint64_t calls_since_meeting = 0;
        utils::WorkSpace space = {};
    };

    /// It sends nothing. When all ranks have done this, `choose_components` must follow.
    static std::shared_ptr<TeamState> open(Job& job, Members members, std::uint64_t id);
    TeamState(Job& job, Members members, std::uint64_t id);
    TeamState(const TeamState&) = delete;
    TeamState& operator=(const TeamState&) = delete;
    ~TeamState();

    void choose_components();

    /// A second team of the same ranks, for the pacer. It is not collective, and sends nothing. Once at most.
    std::shared_ptr<TeamState> open_channel();

    /// Never waits. No call follows.
    void close();

    [[nodiscard]] Job& job() const { return job_; }
    [[nodiscard]] Engine& engine() const { return engine_; }
    [[nodiscard]] const std::shared_ptr<Circle>& circle() const { return circle_; }
    [[nodiscard]] const Members& members() const { return circle_->members; }
    [[nodiscard]] int rank() const { return members().rank(); }
    [[nodiscard]] int size() const { return members().size(); }
    [[nodiscard]] const tenon_team_shape& shape() const { return shape_; }
    [[nodiscard]] std::vector<framework::Site> sites() const;
    [[nodiscard]] int ranks_on_this_node() const;

    /// "the world team"
    [[nodiscard]] std::string name() const;

    [[nodiscard]] Agenda& agenda() { return agenda_; }
    [[nodiscard]] Pacer& pacer() const { return *pacer_; }
    [[nodiscard]] RollCall& roll_call() { return roll_call_; }
    [[nodiscard]] TeamComponents& components() const { return *components_; }
    [[nodiscard]] Desk& desk() { return desk_; }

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
        if (turn_.load(std::memory_order_relaxed) != nullptr || agenda_.has_failed()) [[unlikely]] {
            const Turn turn(*this, call);  // it refuses, or starts over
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
    std::array<std::uint64_t, count> highest(std::array<std::uint64_t, count> values, const Call& call = a_step) {
        combine(call, values, [](std::uint64_t a, std::uint64_t b) { return std::max(a, b); });
        return values;
    }
    template <std::size_t count>
    std::array<std::uint64_t, count> total(std::array<std::uint64_t, count> values, const Call& call) {
        combine(call, values, add);
        return values;
    }

    void add_up(std::span<std::uint64_t> words, const Call& call) { combine(call, words, add); }

    /// Every rank's words, end to end.
    std::vector<std::uint64_t> gather(const Call& call, std::span<const std::uint64_t> own);
    std::string share_text(const std::string& text, int root);

    /// The lowest rank whose `reason` is not empty.
    std::optional<Objection> first_objection(const std::string& reason);

    /// Ends a collective so that no handler of the team's sees, inside it, what a faster rank has sent after it. A
    /// handler can then rely on the object that the call returns. It runs no task, which might wait for such a message.
    void seal();

    /// Returns when this rank has taken back all of the team's that every rank had released before its own call.
    void settle_releases();

private:
    static constexpr Call a_step{.name = "a step of an earlier call"};

    static std::uint64_t add(std::uint64_t a, std::uint64_t b) { return a + b; }

    void combine(const Call& call, std::span<std::uint64_t> words, CombineWords how,
                 Activity activity = Activity::collective);
    void make_components(std::optional<TeamComponents::Lot>* spare);
    void announce(const framework::TeamPlan& plan);
    std::vector<Block> dismantle_components();
    void start_over();
    void dismantle();

    Job& job_;
    Engine& engine_;
    std::atomic<const char*> turn_ = nullptr;
    std::unique_ptr<TeamComponents> components_;
    std::shared_ptr<Circle> circle_;
    tenon_team_shape shape_;
    std::vector<std::atomic<std::byte*>> heaps_;
    std::array<std::string, 2> selected_;  // for barrier and coll, at first
    std::uint64_t serial_ = 0;

    Desk desk_;
    TeamPost post_;
    RollCall roll_call_;
    Agenda agenda_;

    // A channel has none of these. A team has the lot for its channel until it has the channel.
    std::optional<TeamComponents::Lot> spare_lot_;
    std::shared_ptr<TeamState> channel_;
    std::unique_ptr<Pacer> pacer_;
    std::unique_ptr<TeamComponents> other_components_;  // only in a live experiment
};

}  // namespace tenon::base
