#pragma once

#include "base/collectives/collective.hpp"
#include "base/runtime/job.hpp"

#include <memory>

namespace tenon::base {

/// A flush, and then the team's barrier.
class BarrierCall final : public Collective {
public:
    explicit BarrierCall(TeamState& team) : Collective(call), team_(team) { team.job().post_office().ship_batches(); }

    bool start(const Stamp& /*stamp*/) override {
        barrier_ = &team_.components().barrier();
        RemoteMemory& memory = team_.job().memory();
        if (!memory.needs_flush()) [[likely]]
            return barrier_->start();
        flush_ = std::make_unique<RemoteMemory::Flush>(memory);
        return test();
    }

    bool test() override {
        if (!flush_) [[likely]]
            return barrier_->test();
        if (!flush_->test()) return false;
        flush_.reset();
        return barrier_->start();
    }

    bool wait() override { return !flush_ && barrier_->wait(); }

    void cancel() noexcept override {
        if (!flush_) barrier_->cancel();
    }

    [[nodiscard]] bool is_barrier() const override { return true; }

    [[nodiscard]] std::string name() const override {
        return flush_ ? "the flush before barrier " + std::to_string(barrier_->number() + 1)
                      : "barrier " + std::to_string(barrier_->number());
    }
    [[nodiscard]] unsigned round() const override { return flush_ ? 0 : barrier_->round(); }

private:
    static constexpr Call call{.name = "barrier"};

    TeamState& team_;
    framework::Barrier* barrier_ = nullptr;
    std::unique_ptr<RemoteMemory::Flush> flush_;  // until it is complete
};

}  // namespace tenon::base
