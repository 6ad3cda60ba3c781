// Sends one call to Tenon or to the MPI. All ranks of a call decide alike, unless some have invalid arguments.
#pragma once

#include "bindings/mpi/session.hpp"

#include <tenon/detail/function_ref.hpp>

#include <optional>

namespace tenon::guest {

/// Makes the program's call through the MPI, with its arguments untouched.
using NativeCall = detail::FunctionRef<int()>;

/// For a communicator without a team. `block` has the size of one block of the call, or no elements if there is no such
/// size. It is unchecked.
int call_without_team(Session& session, Collective collective, MPI_Comm comm, Communicator* entry,
                      NativeCall native_call, const Buffer& block);

/// For a call that a team has left to the MPI.
int leave_to_mpi(Session& session, Collective collective, Communicator& entry, Team::Outcome outcome,
                 NativeCall native_call, const Buffer& block);

/// Called in a catch block, when a team has thrown. Repeats the call through the MPI, or raises an error.
int recover(Session& session, Collective collective, MPI_Comm comm, Communicator& entry, NativeCall native_call);

/// `make` is called with the communicator's team, if it has one, and returns a Team::Outcome. `block` is as for
/// `call_without_team`.
///
/// The slow paths here and below pass on copies. If they took the originals' addresses, the fast path would have to
/// write those to memory.
template <class Native, class Make>
[[gnu::always_inline]] inline int dispatch_to_team(Collective collective, MPI_Comm comm, Native native_call, Make make,
                                                   const Buffer& block = {}) {
    Session* const session = Session::running;
    if (session == nullptr) return native_call();
    Communicator* const entry = session->communicators().find(comm);
    if (entry == nullptr || !entry->team) [[unlikely]] {
        const Native copy = native_call;
        return call_without_team(*session, collective, comm, entry, NativeCall(copy), Buffer(block));
    }

    Team& team = *entry->team;
    Team::Outcome outcome{Reason::absent};
    try {
        outcome = make(team);
        session->finish_call(*entry);
    } catch (const std::exception&) {
        const Native copy = native_call;
        return recover(*session, collective, comm, *entry, NativeCall(copy));
    }
    if (outcome.reason == Reason::absent) [[likely]]
        return MPI_SUCCESS;
    const Native copy = native_call;
    return leave_to_mpi(*session, collective, *entry, outcome, NativeCall(copy), Buffer(block));
}

/// For a `v` form. `describe` passes the call's arguments to the function of Arguments that suits them.
template <class Native, class Describe>
int dispatch(Collective collective, MPI_Comm comm, Native native_call, Describe describe) {
    return dispatch_to_team(collective, comm, native_call, [&](Team& team) {
        const Reason reason = describe(team.arguments());
        return reason == Reason::absent ? team.make_call(nullptr) : Team::Outcome{reason};
    });
}

/// Checks and makes a call that is not in the team's cache.
Team::Outcome make_new_call(Team& team, const CallCache::Key& key);

/// For a call with one count for all ranks.
template <class Native>
[[gnu::always_inline]] inline int dispatch(const CallCache::Key& key, MPI_Comm comm, Native native_call) {
    const auto make = [&](Team& team) {
        CallCache::Entry* const equal = team.find_equal(key);
        if (equal != nullptr) [[likely]]
            return team.repeat(*equal);
        return make_new_call(team, CallCache::Key(key));
    };
    // Only the root has the receive buffer of a gather. And it may give no receive buffer to a scatter.
    const bool is_as_sent = key.collective == Collective::gather
                                ? key.send != MPI_IN_PLACE
                                : key.collective == Collective::scatter && key.receive == MPI_IN_PLACE;
    const Buffer block =
        is_as_sent ? Buffer{key.send, key.send_count, key.send_type} : Buffer{key.receive, key.count, key.type};
    return dispatch_to_team(key.collective, comm, native_call, make, block);
}

}  // namespace tenon::guest
