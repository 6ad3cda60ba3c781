#pragma once

#include "base/coll/arguments.hpp"
#include "base/coll/collective.hpp"
#include "base/team/pacer.hpp"
#include "base/team/team_state.hpp"

#include <optional>

namespace tenon::base {

/// A collective that moves the program's data, through the team's coll components.
class DataCall final : Arguments, public Collective {
public:
    /// Throws UsageError for wrong arguments.
    DataCall(TeamState& team, const detail::Request& request)
        : Arguments(request, team.rank(), team.size()),
          Collective(call),
          team_(team),
          reducer_(request.reducer),
          function_(const_cast<void*>(request.function)) {}

    bool start(const CallId& call_id) override {
        for_component.signature = call_id.signature;
        if (is_blocking()) team_.pacer().begin_epoch(call_id);
        const bool must_meet = needs_meeting();
        if (SideSwitcher* switcher = team_.coll_state().switcher.get(); switcher != nullptr && switcher->is_due())
            [[unlikely]]
            return start_meeting(switcher);
        if (!must_meet) [[likely]]
            return start_component();
        return start_meeting();
    }

    bool test() override {
        if (!meeting_) [[likely]]
            return coll_->test() && finish();
        return test_meeting();
    }

    bool wait() override { return !meeting_ && coll_->wait() && finish(); }

    void cancel() noexcept override {
        if (coll_ != nullptr) coll_->cancel();
    }

    [[nodiscard]] bool runs_program_code() const override { return reducer_ != nullptr && reducer_->runs_program_code; }

private:
    [[nodiscard]] bool is_empty() const { return for_component.size == 0 && for_component.output_offsets == nullptr; }

    /// A call that no rank can finish before all have begun it shows any disagreement by itself. The others get a
    /// meeting now and then, which bounds both the lead of a fast rank and the data that waits for a slow one.
    bool needs_meeting() {
        const std::uint32_t operation = for_component.operation;
        TeamState::CollState& coll_state = team_.coll_state();
        if (coll_state.checks_every_call || is_empty()) [[unlikely]]
            return true;
        const bool holds_all = operation == TENON_COLL_ALLREDUCE || operation == TENON_COLL_REDUCE_SCATTER ||
                               operation == TENON_COLL_ALLGATHER || operation == TENON_COLL_ALLTOALL;
        return !holds_all && ++coll_state.calls_since_sync % MismatchDetector::longest_lead == 0;
    }

    bool start_component() {
        if (reducer_ == nullptr) {
            if (is_exchange()) prepare_exchange();
        } else if (for_component.size < smallest_vectorised && !reducer_->runs_program_code) {
            for_component.combine = reducer_->combine;
            for_component.reducer = function_;
        } else {
            for_component.combine = combine;
            for_component.reducer = this;
            loop_ = vector_loop_for(team_.job_map().instruction_set, call.reduction, call.element);
        }
        coll_ = &team_.components().coll();
        return coll_->start(&for_component) && finish();
    }

    bool finish() {
        if (for_component.operation == TENON_COLL_EXCLUSIVE_SCAN && team_.rank() == 0)
            reducer_->fill_with_identity(for_component.output, for_component.size);
        if (is_exchange()) team_.coll_state().space.trim();
        if (!ends_with_meeting_) [[likely]]
            return true;
        coll_ = nullptr;
        is_finished_ = true;
        return start_meeting();
    }

    [[nodiscard]] bool is_exchange() const {
        return for_component.operation == TENON_COLL_ALLTOALL || for_component.operation == TENON_COLL_ALLTOALLV;
    }
    [[gnu::noinline]] void prepare_exchange();
    [[gnu::noinline]] bool start_meeting(SideSwitcher* switcher = nullptr);
    [[gnu::noinline]] bool test_meeting();

    static tenon_status combine(void* reducer, void* result, const void* left, const void* right, std::size_t size);

    TeamState& team_;
    const detail::Reducer* reducer_;
    void* function_;
    bool ends_with_meeting_ = false;
    bool is_finished_ = false;
    VectorLoop loop_ = nullptr;
    framework::Coll* coll_ = nullptr;
    std::optional<utils::PolledCoroutine> meeting_;  // until it is complete
};

}  // namespace tenon::base
