#pragma once

#include "base/collectives/arguments.hpp"
#include "base/collectives/collective.hpp"
#include "base/collectives/vector_loops.hpp"
#include "base/pacer/pacer.hpp"
#include "base/runtime/job.hpp"

namespace tenon::base {

/// A DataCall without the steps that a built-in allreduce of a few elements has no use for. Solvers make that call in
/// their inner loop, and its own instructions take as long as its trip between two cores.
class SmallAllreduce final : public Collective {
public:
    [[nodiscard]] static bool suits(TeamState& team, const detail::Request& request) {
        return request.operation == TENON_COLL_ALLREDUCE &&
               request.input_count * request.element.size - 1 < smallest_vectorised - 1 &&
               Arguments::has_matching_blocks(request) && !request.reducer->runs_program_code &&
               !team.desk().checks_every_call && team.job().experiment() == nullptr;
    }

    SmallAllreduce(TeamState& team, const detail::Request& request)
        : Collective(agreed_),
          team_(team),
          agreed_(Arguments::call_of(request)),
          for_component_(Arguments::blocks_of(request)) {
        for_component_.combine = request.reducer->combine;
        for_component_.reducer = const_cast<void*>(request.function);
    }

    bool start(const Stamp& stamp) override {
        for_component_.signature = stamp.signature;
        const bool is_complete = team_.components().coll().start(&for_component_);
        team_.pacer().begin_epoch(stamp);
        return is_complete;
    }
    bool test() override { return team_.components().coll().test(); }
    bool wait() override { return team_.components().coll().wait(); }
    void cancel() noexcept override { team_.components().coll().cancel(); }

private:
    TeamState& team_;
    Call agreed_;
    tenon_coll_call for_component_;
};

}  // namespace tenon::base
