// The simulated teams on which barrier and coll components are checked, and the cases that both frameworks run there.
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
    const framework::Plan& plan;  ///< of the component's framework
    std::string where;            ///< "among 5 simulated ranks on 2 nodes, "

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

/// Checks that each rank makes the same offer, also when it is asked again, and that `query` respects `struct_size`.
void compare_offers(Standalone& standalone);

/// Runs `work` several times, and throws Error if each of the later runs leaves a descriptor, a thread, or at least
/// `least_bytes` of the heap behind. `what` describes the work.
void require_no_growth(const Scope& scope, std::size_t least_bytes, const std::string& what,
                       const std::function<void()>& work);

/// Creates, uses and destroys the team many times, and throws Error if that leaks.
void require_no_leak(const SimulatedTeam& team, std::size_t buffers, const std::function<void(Simulator&)>& use);

/// Makes each use of a service on each rank fail in turn, while `use` runs. Throws Error unless the component passes
/// the failure on. `what` describes the use.
void require_errors_passed_on(const SimulatedTeam& team, std::size_t buffers, const std::string& what,
                              const std::function<void(Simulator&)>& use);

inline constexpr const char* offer_clause =
    "barrier.h, query: the offer may depend only on the shape and on uniform parameters, and ends at `struct_size`";
inline constexpr const char* error_clause =
    "team.h, tenon_team: a service, like `combine`, may return an error, which the component passes on";
inline constexpr const char* leak_clause = "barrier.h, destroy: frees all that the object holds";

}  // namespace tenon::check
