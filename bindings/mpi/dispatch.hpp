// Sends one call to Tenon or to the MPI. All ranks of a call decide alike, unless some have invalid arguments.
#pragma once

#include "bindings/mpi/session.hpp"

#include <tenon/detail/function_ref.hpp>

#include <optional>

namespace tenon::guest {

/// Makes the program's call through the MPI, with its arguments untouched.
using NativeCall = detail::FunctionRef<int()>;

/// For a communicator without a team. `block` is a buffer whose size is equal on all ranks, or has no elements.
int call_without_team(Session& session, Collective collective, MPI_Comm comm, Communicator* entry,
                      NativeCall native_call, const Buffer& block);

/// For a call that a team has left to the MPI.
int leave_to_mpi(Session& session, Collective collective, Team& team, Team::Outcome outcome, NativeCall native_call);

/// Called in a catch block, when a team has thrown. Repeats the call through the MPI, or raises an error.
int recover(Session& session, Collective collective, MPI_Comm comm, Communicator& entry, NativeCall native_call);

/// `describe` passes the call's arguments to the function of Arguments that suits them.
template <class Native, class Describe>
[[gnu::always_inline]] inline int dispatch(Collective collective, MPI_Comm comm, Native native_call, Describe describe,
                                           const Buffer& block = {}) {
    Session* const session = Session::running;
    if (session == nullptr) return native_call();
    Communicator* const entry = session->communicators().find(comm);
    if (entry == nullptr || !entry->team)
        return call_without_team(*session, collective, comm, entry, NativeCall(native_call), block);

    Team& team = *entry->team;
    Team::Outcome outcome{Reason::absent};
    try {
        outcome.reason = describe(team.arguments());
        if (outcome.reason == Reason::absent)
            outcome = collective == Collective::barrier ? team.barrier() : team.make_call();
        session->finish_call(*entry);
    } catch (const std::exception&) {
        return recover(*session, collective, comm, *entry, NativeCall(native_call));
    }
    if (outcome.reason == Reason::absent) return MPI_SUCCESS;
    return leave_to_mpi(*session, collective, team, outcome, NativeCall(native_call));
}

}  // namespace tenon::guest
