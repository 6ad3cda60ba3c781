#pragma once

#include "tools/check/cases/coll_coverage.hpp"
#include "tools/check/cases/simulated_teams.hpp"

#include <fmt/core.h>

namespace tenon::check {

/// Runs calls in simulated teams, and skips the case if the component has served none of them.
class SimulatedCalls {
public:
    explicit SimulatedCalls(Standalone& standalone) : standalone_(standalone) {}

    [[nodiscard]] CollCoverage coverage(const SimulatedTeam& team) const {
        return {standalone_.scope, standalone_.component.name(), team.plan, team.size()};
    }

    /// Each call begins when all ranks have ended the one before, so a crash or a hang names it.
    void one_by_one(const SimulatedTeam& team, const CollCases& cases, const CollSimulation::Options& options = {}) {
        if (!note(cases)) return;
        Simulator simulator = team.simulator(memory_for(cases));
        CollSimulation simulation(simulator, memory_for(cases));
        for (const CollCase& one : cases) {
            team.trying(one.describe());
            simulation.run({&one, 1}, options);
        }
    }

    /// Each rank goes at its own pace.
    void in_a_row(const SimulatedTeam& team, const CollCases& cases, const CollSimulation::Options& options = {},
                  const Model& model = unruly_model) {
        if (!note(cases)) return;
        team.trying(fmt::format("{} calls in a row, of which the last is: {}", cases.size(), cases.back().describe()));
        Simulator simulator = team.simulator(memory_for(cases), model);
        CollSimulation(simulator, memory_for(cases)).run(cases, options);
    }

    /// Returns whether there are any.
    bool note(const CollCases& cases) {
        has_served_ = has_served_ || !cases.empty();
        return !cases.empty();
    }

    /// Runs `check(team, coverage)` on each of the clusters. At quick depth, only the first `quick_count` are tried.
    template <class Check>
    void on(std::vector<Cluster> clusters, std::size_t quick_count, Check check) {
        if (standalone_.scope.depth == Depth::quick) clusters.resize(quick_count);
        on_clusters(standalone_, clusters, [&](const SimulatedTeam& team) { check(team, coverage(team)); });
        conclude();
    }

    void conclude() const {
        if (!has_served_) throw Skipped(serves_no_such_call);
    }

private:
    Standalone& standalone_;
    bool has_served_ = false;
};

}  // namespace tenon::check
