// What the cases of barrier and coll components share in a real job.
#pragma once

#include "tools/check/cases/case.hpp"

#include <functional>

namespace tenon::check {

/// It is collective, and returns this rank's error message, or an empty string.
using JobCheck = std::function<std::string(const Team&)>;

/// Runs `check` on the world team, and on a split team that has only some of the ranks, in reverse order.
std::string on_two_teams(InJob& job, const JobCheck& check);

/// Collective. Teams of all ranks, in different orders. It leaves out those for which the component is not chosen.
std::vector<Team> reordered_teams(InJob& job, int count);

/// Runs `check` on several teams at once, each in a thread of its own.
std::string in_several_threads(InJob& job, const JobCheck& check);

/// Runs `check` on teams of changing members, which take the places of those that have been destroyed.
std::string on_passing_teams(InJob& job, const JobCheck& check);

/// Calls `thousand_calls` often enough to overflow a 16-bit counter, unless that takes too long.
void repeat_for_long(InJob& job, const std::function<void()>& thousand_calls);

/// The last rank calls `odd` while the others call `usual`. All must get an error, and the team must work again
/// afterwards.
std::string survive_disagreement(InJob& job, const std::function<void(const Team&)>& odd,
                                 const std::function<void(const Team&)>& usual);

inline constexpr const char* threads_clause =
    "barrier.h and coll.h: the host calls one object from one thread at a time, and not always the same one. It calls "
    "other teams' objects meanwhile";

}  // namespace tenon::check
