// The simulated teams on which barrier and coll components are checked.
#pragma once

#include "tools/check/cases/case.hpp"
#include "tools/check/simulator/simulated_checks.hpp"

#include <functional>

namespace tenon::check {

/// Messages overtake each other, and ranks stall.
inline constexpr Model unruly_model = {.jitter = 50'000, .polls_unevenly = true};

/// The world team of a simulated cluster, in which the component is chosen.
struct SimulatedTeam {
    Standalone& standalone;
    const Cluster& cluster;
    const framework::Plan& plan;                       ///< of the component's framework
    std::string where;                                 ///< "among 5 simulated ranks on 2 nodes, "
    framework::Configuration* of_odd_ranks = nullptr;  ///< see Simulator

    [[nodiscard]] int size() const { return cluster.ranks; }

    /// `buffers` is the size of each rank's own. The component may allocate many times that.
    [[nodiscard]] Simulator simulator(std::size_t buffers = 0, const Model& model = unruly_model,
                                      std::uint64_t seed = 0) const;
    void trying(const std::string& step) const { standalone.scope.trying(where + step); }
};

/// It throws Error for a fault.
using TeamCheck = std::function<void(const SimulatedTeam&)>;

/// Runs `check` on teams of many sizes and shapes, from small to large. It fails if the component serves none.
void on_each_cluster(Standalone& standalone, int most_ranks, const TeamCheck& check);

/// Runs `check` on those of `wanted` that the component serves, or else on the smallest team that it does serve.
void on_clusters(Standalone& standalone, const std::vector<Cluster>& wanted, const TeamCheck& check);

}  // namespace tenon::check
