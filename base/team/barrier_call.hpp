#pragma once

#include "base/coll/collective.hpp"
#include "base/mailbox/mailbox_table.hpp"
#include "base/team/pacer.hpp"
#include "base/team/team_state.hpp"

#include <optional>
#include <string>

namespace tenon::base {

/// A barrier call. It flushes this rank's outstanding writes, and then runs the team's barrier component.
class BarrierCall final : public Collective {
public:
    explicit BarrierCall(TeamState& team) : Collective(call), team_(team) { team.mailbox_table().flush_batches(); }

    bool start(const CallId& call_id) override {
        team_.pacer().begin_epoch(call_id);
        SideSwitcher* const switcher = team_.coll_state().switcher.get();
        const bool is_due = switcher != nullptr && switcher->is_due();
        if (!is_due && !team_.memory().needs_flush()) [[likely]]
            return start_component();
        prelude_ = prepare(is_due ? switcher : nullptr);
        return test();
    }

    bool test() override {
        if (!prelude_) [[likely]]
            return barrier().test();
        if (!prelude_->test()) return false;
        prelude_.reset();
        return start_component();
    }

    bool wait() override { return !prelude_ && barrier().wait(); }

    void cancel() noexcept override {
        if (!prelude_) barrier().cancel();
    }

    [[nodiscard]] bool is_barrier() const override { return true; }

    [[nodiscard]] std::string name() const override {
        return prelude_ ? "the flush before barrier " + std::to_string(barrier().number() + 1)
                        : "barrier " + std::to_string(barrier().number());
    }
    [[nodiscard]] unsigned round() const override { return prelude_ ? 0 : barrier().round(); }
    [[nodiscard]] std::string components() const override { return prelude_ ? "" : barrier().describe_at_work(); }

private:
    static constexpr Call call{.name = "barrier"};

    [[nodiscard]] framework::Barrier& barrier() const { return team_.components().barrier(); }

    bool start_component() {
        if (!is_blocking()) team_.components().note_asynchronous_call();
        return barrier().start();
    }

    /// The steps before the barrier itself: an experiment's change of block, if one is due, and the flush.
    utils::PolledCoroutine prepare(SideSwitcher* switcher) {
        if (switcher != nullptr) co_await switcher->change_block();
        RemoteMemory::Flush flush(team_.memory());
        co_await flush;
    }

    TeamState& team_;
    std::optional<utils::PolledCoroutine> prelude_;  // holds `prepare` while that is running
};

}  // namespace tenon::base
