// The calls of a team that stands for a communicator. The binding has checked their arguments. They leave out what only
// Tenon's own API promises: the flush before a barrier, and the periodic sync that stops a rank from running ahead.
#pragma once

#include "base/coll/collective.hpp"
#include "base/team/team_state.hpp"

#include <optional>
#include <string>

namespace tenon::base {

class GuestBarrier final : public Collective {
public:
    explicit GuestBarrier(TeamState& team) : Collective(call), barrier_(team.components().barrier()) {}

    bool start(const CallId& /*call_id*/) override { return barrier_.start(); }
    bool test() override { return barrier_.test(); }
    bool wait() override { return barrier_.wait(); }
    void cancel() noexcept override { barrier_.cancel(); }
    [[nodiscard]] unsigned round() const override { return barrier_.round(); }
    [[nodiscard]] std::string components() const override { return barrier_.describe_at_work(); }

private:
    static constexpr Call call{.name = "MPI_Barrier"};

    framework::Barrier& barrier_;
};

class GuestCall final : public Collective {
public:
    GuestCall(TeamState& team, const Call& call, tenon_coll_call& for_component)
        : Collective(call), coll_(team.components().coll()), for_component_(for_component) {}

    bool start(const CallId& call_id) override {
        for_component_.signature = call_id.signature;
        return coll_.start(&for_component_);
    }
    bool test() override { return coll_.test(); }
    bool wait() override { return coll_.wait(); }
    void cancel() noexcept override { coll_.cancel(); }
    [[nodiscard]] std::string components() const override { return coll_.describe_at_work(); }

private:
    framework::Coll& coll_;
    tenon_coll_call& for_component_;
};

/// A GuestCall between two syncs. No rank starts its component unless all have made the call, and if the call fails on
/// any rank, it fails on all. So the ranks can all repeat it through the MPI.
class GuardedGuestCall final : public Collective {
public:
    /// `has_begun` is set when the component starts, and so may write the output.
    GuardedGuestCall(TeamState& team, const Call& call, tenon_coll_call& for_component, bool& has_begun)
        : Collective(call), team_(team), for_component_(for_component), has_begun_(has_begun) {}

    bool start(const CallId& call_id) override {
        for_component_.signature = call_id.signature;
        routine_ = run();
        return test();
    }
    bool test() override { return routine_.test(); }
    void cancel() noexcept override {
        if (is_in_component_) team_.components().coll().cancel();
    }
    [[nodiscard]] std::string components() const override {
        return is_in_component_ ? team_.components().coll().describe_at_work() : "";
    }

private:
    utils::PolledCoroutine run() {
        framework::Coll& coll = team_.components().coll();
        co_await control_allreduce(team_.coll_queue().transfers(), team_.group());
        has_begun_ = is_in_component_ = true;
        if (!coll.start(&for_component_)) co_await coll;
        is_in_component_ = false;
        co_await control_allreduce(team_.coll_queue().transfers(), team_.group());
    }

    TeamState& team_;
    tenon_coll_call& for_component_;
    bool& has_begun_;
    bool is_in_component_ = false;
    utils::PolledCoroutine routine_;
};

}  // namespace tenon::base
