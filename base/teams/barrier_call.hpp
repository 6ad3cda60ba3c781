#pragma once

#include "base/collectives/collective.hpp"
#include "base/pacer/pacer.hpp"
#include "base/runtime/job.hpp"

#include <optional>

namespace tenon::base {

/// A flush, and then the team's barrier.
class BarrierCall final : public Collective {
public:
    explicit BarrierCall(TeamState& team) : Collective(call), team_(team) { team.job().post_office().ship_batches(); }

    bool start(const Stamp& stamp) override {
        team_.pacer().begin_epoch(stamp);
        Steering* const steering = team_.desk().steering.get();
        const bool is_due = steering != nullptr && steering->is_due();
        if (!is_due && !team_.job().memory().needs_flush()) [[likely]]
            return barrier().start();
        prelude_ = prepare(is_due ? steering : nullptr);
        return test();
    }

    bool test() override {
        if (!prelude_) [[likely]]
            return barrier().test();
        if (!prelude_->test()) return false;
        prelude_.reset();
        return barrier().start();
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

private:
    static constexpr Call call{.name = "barrier"};

    [[nodiscard]] framework::Barrier& barrier() const { return team_.components().barrier(); }

    utils::Routine prepare(Steering* steering) {
        if (steering != nullptr) co_await steering->change_stint();
        RemoteMemory::Flush flush(team_.job().memory());
        co_await flush;
    }

    TeamState& team_;
    std::optional<utils::Routine> prelude_;  // until it is complete
};

}  // namespace tenon::base
