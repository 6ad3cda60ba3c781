#pragma once

#include "base/coll/arguments.hpp"
#include "base/coll/collective.hpp"
#include "base/coll/unequal_blocks.hpp"
#include "base/team/pacer.hpp"
#include "base/team/team_state.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

namespace tenon::base {

/// A collective call that moves the program's data, through the team's coll components.
///
/// Some calls begin with a sync: an empty control allreduce, which checks that all ranks have made the same call. With
/// coll_check, every call begins with one, and a call with data also ends with one.
class DataCall final : Arguments, public Collective {
public:
    /// Throws UsageError if the arguments are invalid.
    DataCall(TeamState& team, const detail::Request& request)
        : Arguments(request, team.rank(), team.size()),
          Collective(call),
          team_(team),
          reducer_(request.reducer),
          function_(const_cast<void*>(request.function)) {}

    /// For an allgatherv or alltoallv with displacements.
    DataCall(TeamState& team, const detail::UnequalRequest& request)
        : DataCall(team, request.buffers, std::make_unique<Packing>(request, team.rank(), team.size())) {}

    bool start(const CallId& call_id) override {
        for_component.signature = call_id.signature;
        if (is_blocking()) team_.pacer().begin_epoch(call_id);
        const bool must_sync = needs_sync();
        // An experiment makes no rank wait where it would have run ahead.
        if (SideSwitcher* switcher = team_.coll_state().switcher.get();
            switcher != nullptr && (must_sync || holds_all_ranks()) && switcher->is_due()) [[unlikely]]
            return start_sync(switcher);
        if (!must_sync) [[likely]]
            return start_component();
        return start_sync();
    }

    bool test() override {
        if (!sync_) [[likely]]
            return coll_->test() && finish();
        return test_sync();
    }

    bool wait() override { return !sync_ && coll_->wait() && finish(); }

    void cancel() noexcept override {
        if (coll_ != nullptr) coll_->cancel();
    }

    [[nodiscard]] bool runs_program_code() const override { return reducer_ != nullptr && reducer_->runs_program_code; }
    [[nodiscard]] std::string components() const override {
        return sync_ || coll_ == nullptr ? "" : coll_->describe_at_work();
    }

private:
    DataCall(TeamState& team, const detail::Request& request, std::unique_ptr<Packing> packing)
        : DataCall(team, packing->packed(request)) {
        packing_ = std::move(packing);
    }

    [[nodiscard]] bool is_empty() const { return for_component.size == 0 && for_component.output_offsets == nullptr; }

    [[nodiscard]] bool holds_all_ranks() const {
        const std::uint32_t operation = for_component.operation;
        return operation == TENON_COLL_ALLREDUCE || operation == TENON_COLL_REDUCE_SCATTER ||
               operation == TENON_COLL_ALLGATHER || operation == TENON_COLL_ALLTOALL;
    }

    /// A call that no rank can finish before all have begun it reveals a mismatch by itself. Calls such as broadcast
    /// let a fast rank run ahead, so they get a sync at regular intervals. That bounds both the rank's lead and the
    /// unexpected messages that pile up at a slow rank.
    bool needs_sync() {
        TeamState::CollState& coll_state = team_.coll_state();
        if (coll_state.checks_every_call || is_empty()) [[unlikely]]
            return true;
        return !holds_all_ranks() && ++coll_state.calls_since_sync % MismatchDetector::longest_lead == 0;
    }

    bool start_component() {
        if (reducer_ == nullptr) {
            if (packing_) packing_->pack(for_component, team_.coll_state().space);
            if (is_alltoall()) prepare_alltoall();
        } else if (for_component.size < smallest_vectorised && !reducer_->runs_program_code) {
            for_component.combine = reducer_->combine;
            for_component.reducer = function_;
        } else {
            for_component.combine = combine;
            for_component.reducer = this;
            loop_ = vector_loop_for(team_.job_map().instruction_set, call.reduction, call.element);
        }
        if (!is_blocking()) team_.components().note_asynchronous_call();
        coll_ = &team_.components().coll();
        return coll_->start(&for_component) && finish();
    }

    bool finish() {
        if (for_component.operation == TENON_COLL_EXCLUSIVE_SCAN && team_.rank() == 0)
            reducer_->fill_with_identity(for_component.output, for_component.size);
        if (is_logical(call.reduction)) [[unlikely]]
            finish_logical();
        if (packing_) packing_->unpack(for_component);
        if (is_alltoall() || packing_) team_.coll_state().space.trim();
        if (!ends_with_sync_) [[likely]]
            return true;
        coll_ = nullptr;
        is_finished_ = true;
        return start_sync();
    }

    [[nodiscard]] bool is_alltoall() const {
        return for_component.operation == TENON_COLL_ALLTOALL || for_component.operation == TENON_COLL_ALLTOALLV;
    }
    [[gnu::noinline]] void prepare_alltoall();
    [[gnu::noinline]] void finish_logical();
    [[gnu::noinline]] bool start_sync(SideSwitcher* switcher = nullptr);
    [[gnu::noinline]] bool test_sync();

    /// The component's reduction callback; `reducer` is this object. It keeps an exception as the call's error.
    static tenon_status combine(void* reducer, void* result, const void* left, const void* right, std::size_t size);

    TeamState& team_;
    const detail::Reducer* reducer_;
    void* function_;
    bool ends_with_sync_ = false;
    bool is_finished_ = false;  // the component is done, and only the last sync is left
    VectorLoop loop_ = nullptr;
    framework::Coll* coll_ = nullptr;
    std::unique_ptr<Packing> packing_;            // only in a call with displacements
    std::optional<utils::PolledCoroutine> sync_;  // holds the sync while that is running
};

}  // namespace tenon::base
