// Checks that a barrier or coll component in a simulated team leaks nothing, and passes errors on.
#pragma once

#include "tools/check/cases/simulated_teams.hpp"

namespace tenon::check {

/// Runs `work` several times, and throws Error if each of the later runs leaves a descriptor, a thread, or at least
/// `least_bytes` of the heap behind. `what` describes the work.
void require_no_growth(const Scope& scope, std::size_t least_bytes, const std::string& what,
                       const std::function<void()>& work);

/// Creates, uses and destroys the team many times, and throws Error if that leaks.
void require_no_leak(const SimulatedTeam& team, std::size_t buffers, const std::function<void(Simulator&)>& use);

/// Makes each use of a service on each rank fail in turn, while `use` runs. Throws Error unless the component passes
/// the failure on, or gets by without the memory that it has asked for. `what` describes the use.
void require_errors_passed_on(const SimulatedTeam& team, std::size_t buffers, const std::string& what,
                              const std::function<void(Simulator&)>& use);

inline constexpr const char* error_clause =
    "team.h, tenon_team: a service, like `combine`, may return an error, which the component passes on";
inline constexpr const char* leak_clause = "barrier.h, destroy: frees all that the object holds";

}  // namespace tenon::check
