#pragma once

#include "base/teams/meeting.hpp"
#include "base/teams/staged_collectives.hpp"
#include "base/teams/team_barrier.hpp"

#include <tenon/reduction.hpp>

#include <array>
#include <atomic>
#include <optional>
#include <string>

namespace tenon::base {

/// What a team's ranks share, and the small agreements that its collectives are built from. Those are collective too.
class TeamState {
public:
    /// Held for each collective call of the program's. It refuses one from a handler, or beside another.
    class Turn {
    public:
        Turn(TeamState& team, const char* call) : team_(team) {
            team.engine_.require_may_block(call);
            // A check, not a lock: a program that keeps the rule should not pay for an atomic instruction.
            if (const char* other = team.current_call_.load(std::memory_order_relaxed)) [[unlikely]]
                refuse(call, other);
            team.current_call_.store(call, std::memory_order_relaxed);
        }
        Turn(const Turn&) = delete;
        Turn& operator=(const Turn&) = delete;
        ~Turn() { team_.current_call_.store(nullptr, std::memory_order_relaxed); }

    private:
        [[noreturn]] static void refuse(const char* call, const char* other);

        TeamState& team_;
    };

    struct Objection {
        int rank;
        std::string reason;
    };

    /// The world. It takes the start of the heap, and sends nothing.
    explicit TeamState(Job& job);

    void choose_barrier(const tenon_team_shape& shape) { barrier_.emplace(*this, shape); }

    [[nodiscard]] Job& job() const { return job_; }
    [[nodiscard]] int rank() const { return rank_; }
    [[nodiscard]] int size() const { return size_; }
    [[nodiscard]] const TeamBarrier& barrier() const { return barrier_.value(); }
    [[nodiscard]] StagedCollectives& collectives() { return collectives_; }

    /// Barriers and meetings so far.
    [[nodiscard]] std::uint64_t steps() const { return steps_; }

    /// Names a collective object alike on all ranks. Never 0.
    std::uint64_t next_serial() { return ++serial_; }

    void pass_barrier() { barrier_.value().pass(++steps_); }

    /// An allreduce of at most Meeting::largest bytes. Throws UsageError, on every rank, if their calls differ.
    void meet(const Call& call, std::span<std::byte> data, const detail::Reducer* reducer) {
        if (!meeting_.allreduce(call, data, reducer, {Activity::collective, ++steps_})) [[unlikely]]
            throw_disagreement(call);
    }
    void check_agreement(const Call& call) { meet(call, {}, nullptr); }

    template <std::size_t count>
    std::array<std::uint64_t, count> highest(std::array<std::uint64_t, count> values) {
        return reduce(values, max, {.name = "highest"});
    }
    template <std::size_t count>
    std::array<std::uint64_t, count> total(std::array<std::uint64_t, count> values, const Call& call) {
        return reduce(values, sum, call);
    }

    /// A broadcast in meetings, which needs no memory and suits a few hundred bytes.
    void share(const Call& call, std::span<std::byte> data, int root);
    std::string share_text(std::string text, int root);

    /// The lowest rank whose `reason` is not empty.
    std::optional<Objection> first_objection(const std::string& reason);

    /// Ends a collective so that no handler sees, inside it, what a faster rank has sent after it. A handler can then
    /// rely on the object that the call returns. It runs no task, which might wait for such a message.
    void seal();

    /// Returns when this rank has taken back all that every rank had released before its own call.
    void settle_releases();

private:
    template <class Values, class Operation>
    Values reduce(Values values, const Operation& operation, const Call& call) {
        const auto reducer = detail::Reducer::of<std::uint64_t>(operation);
        meet(call, std::as_writable_bytes(std::span(values)), &reducer);
        return values;
    }

    [[noreturn]] void throw_disagreement(const Call& call);

    Job& job_;
    Engine& engine_;
    int rank_;
    int size_;
    std::atomic<const char*> current_call_ = nullptr;
    std::uint64_t steps_ = 0;
    std::uint64_t serial_ = 0;
    std::atomic<std::uint64_t> settled_ = 0;
    Meeting meeting_;
    StagedCollectives collectives_;
    std::optional<TeamBarrier> barrier_;
};

[[noreturn]] void throw_rank_out_of_range(int rank, unsigned ranks);

}  // namespace tenon::base
