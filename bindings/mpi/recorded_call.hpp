// Counts the calls that are left to the MPI, for the run record.
#pragma once

#include "bindings/mpi/session.hpp"

#include <tenon/detail/function_ref.hpp>

namespace tenon::guest {

/// A call whose arguments nobody may have checked yet.
struct LeftCall {
    Collective collective;
    MPI_Comm comm;
    const Buffer& block;
};

/// Makes the call through the MPI, in a session that has recorders. `entry` is null if the table lacks the
/// communicator.
int call_and_record(Session& session, const LeftCall& call, Communicator* entry, Reason reason,
                    detail::FunctionRef<int()> native_call);

}  // namespace tenon::guest
