#pragma once

#include "base/coll/arguments.hpp"
#include "base/coll/collective.hpp"
#include "base/coll/vector_loops.hpp"
#include "base/team/pacer.hpp"
#include "base/team/team_state.hpp"

namespace tenon::base {

/// The fast path for a blocking allreduce of a few elements with a built-in operation: a DataCall without the steps
/// that such a call never needs. Solvers make this call in their inner loop, and its own instructions take as long as
/// the data's trip between two cores.
class SmallAllreduce final : public Collective {
public:
    [[nodiscard]] static bool suits(TeamState& team, const detail::Request& request) {
        return request.operation == TENON_COLL_ALLREDUCE &&
               request.input_count * request.element.size - 1 < smallest_vectorised - 1 &&
               Arguments::has_matching_blocks(request) && !request.reducer->runs_program_code &&
               (!is_logical(request.reducer->reduction) || team.size() > 1) && !team.coll_state().checks_every_call &&
               team.coll_state().switcher == nullptr;
    }

    SmallAllreduce(TeamState& team, const detail::Request& request)
        : Collective(agreed_),
          team_(team),
          agreed_(Arguments::call_of(request)),
          for_component_(Arguments::blocks_of(request)) {
        for_component_.combine = request.reducer->combine;
        for_component_.reducer = const_cast<void*>(request.function);
    }

    bool start(const CallId& call_id) override {
        for_component_.signature = call_id.signature;
        const bool is_complete = team_.components().coll().start(&for_component_);
        team_.pacer().begin_epoch(call_id);
        return is_complete;
    }
    bool test() override { return team_.components().coll().test(); }
    bool wait() override { return team_.components().coll().wait(); }
    void cancel() noexcept override { team_.components().coll().cancel(); }
    [[nodiscard]] std::string components() const override { return team_.components().coll().describe_at_work(); }

private:
    TeamState& team_;
    Call agreed_;
    tenon_coll_call for_component_;
};

}  // namespace tenon::base
