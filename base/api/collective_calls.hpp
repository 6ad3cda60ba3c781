// How the API's collective calls enter a team's queue.
#pragma once

#include "base/api/team_hold.hpp"
#include "base/coll/invalid_call.hpp"

#include <tenon/error.hpp>

#include <memory>

namespace tenon::base {

[[noreturn, gnu::cold]] inline void throw_empty_team() {
    throw UsageError("this Team is empty: the rank was left out of it, or it was moved from. Test it with `if (team)`");
}

/// Builds a collective on the heap. If this rank's arguments are invalid, the result is an InvalidCall, which takes the
/// collective's place in the team's order and fails on all ranks.
template <class Work, class... Arguments>
std::unique_ptr<Collective> make_or_invalid(TeamState& team, const char* name, const Arguments&... arguments) {
    try {
        return std::make_unique<Work>(team, arguments...);
    } catch (const UsageError&) {
        return std::make_unique<InvalidCall>(name, std::current_exception());
    }
}

/// Starts the non-blocking collective that `make(team)` returns. Takes over the producer's reference to `result`, even
/// if it throws. `hold` is null if the Team is empty.
template <class Make>
void launch_made(const TeamHold* hold, const char* name, detail::FutureState& result, Make make) {
    try {
        if (hold == nullptr) throw_empty_team();
        TeamState& team = hold->team();
        team.engine().require_open(name);
        team.prepare_for(name);
        hold->job().tasks().adopt(result, detail::FutureState::Kind::collective);
        team.coll_queue().start(make(team), result);
    } catch (...) {
        result.release();
        throw;
    }
}

template <class Work, class... Arguments>
void launch(const TeamHold* hold, const char* name, detail::FutureState& result, const Arguments&... arguments) {
    launch_made(hold, name, result, [&](TeamState& team) { return make_or_invalid<Work>(team, name, arguments...); });
}

}  // namespace tenon::base
