// The collectives that the binding can take over, and the reasons for which it leaves a call to the MPI.
#pragma once

#include "base/coll/call.hpp"
#include "framework/team/operation.hpp"

#include <array>
#include <cstddef>
#include <cstdint>

namespace tenon::guest {

enum class Collective : std::uint8_t {
    broadcast,
    gather,
    gatherv,
    scatter,
    scatterv,
    reduce,
    scan,
    exscan,
    // From here on, data flows both ways.
    alltoallv,
    alltoallw,
    // From here on, a rank's result needs data from all ranks. So no program can count on running ahead in these.
    barrier,
    allgather,
    allgatherv,
    alltoall,
    allreduce,
    reduce_scatter,
    reduce_scatter_block,
};

constexpr bool is_one_way(Collective collective) { return collective < Collective::alltoallv; }
constexpr bool synchronises(Collective collective) { return collective >= Collective::barrier; }

struct CollectiveInfo {
    base::Call::Name name;           ///< in errors, stall reports and the trace
    const char* name_in_summary;     ///< as in the summary's other rows
    framework::Operation operation;  ///< by which the selection decides
};

inline constexpr std::array collectives = {
    CollectiveInfo{"MPI_Bcast", "broadcast", TENON_COLL_BROADCAST},
    CollectiveInfo{"MPI_Gather", "gather", TENON_COLL_GATHER},
    CollectiveInfo{"MPI_Gatherv", "gatherv", TENON_COLL_GATHER},
    CollectiveInfo{"MPI_Scatter", "scatter", TENON_COLL_SCATTER},
    CollectiveInfo{"MPI_Scatterv", "scatterv", TENON_COLL_SCATTER},
    CollectiveInfo{"MPI_Reduce", "reduce", TENON_COLL_REDUCE},
    CollectiveInfo{"MPI_Scan", "inclusive_scan", TENON_COLL_INCLUSIVE_SCAN},
    CollectiveInfo{"MPI_Exscan", "exclusive_scan", TENON_COLL_EXCLUSIVE_SCAN},
    CollectiveInfo{"MPI_Alltoallv", "alltoallv", TENON_COLL_ALLTOALLV},
    CollectiveInfo{"MPI_Alltoallw", "alltoallw", TENON_COLL_ALLTOALLV},
    CollectiveInfo{"MPI_Barrier", "barrier", framework::barrier_operation},
    CollectiveInfo{"MPI_Allgather", "allgather", TENON_COLL_ALLGATHER},
    CollectiveInfo{"MPI_Allgatherv", "allgatherv", TENON_COLL_ALLGATHERV},
    CollectiveInfo{"MPI_Alltoall", "alltoall", TENON_COLL_ALLTOALL},
    CollectiveInfo{"MPI_Allreduce", "allreduce", TENON_COLL_ALLREDUCE},
    CollectiveInfo{"MPI_Reduce_scatter", "reduce_scatter", TENON_COLL_REDUCE_SCATTER},
    CollectiveInfo{"MPI_Reduce_scatter_block", "reduce_scatter_block", TENON_COLL_REDUCE_SCATTER},
};

constexpr const CollectiveInfo& info_of(Collective collective) {
    return collectives[static_cast<std::size_t>(collective)];
}

/// Why the MPI takes a call. Every reason holds on all ranks of the call, except `invalid`.
enum class Reason : std::uint8_t {
    absent,  ///< Tenon takes it
    by_priority,
    by_list,
    by_rule,
    no_component,
    no_data,
    other_reduction,
    invalid,
    no_team_yet,
    one_rank,
    intercommunicator,
    other_job,
    gpu,
    too_large_to_copy,
    no_memory,
    failure,
};

inline constexpr std::array reason_texts = {
    "",
    "Tenon is not known to win this operation, at this size, on this shape of team",
    "the list of components prefers the MPI",
    "a rule chose the MPI",
    "no allowed component does this operation",
    "the call moves no data",
    "the reduction is not a predefined operation on a predefined type that it suits",
    "the arguments are invalid",
    "the communicator has not earned a team yet (mpi_team_calls)",
    "the communicator has one rank",
    "it is an intercommunicator",
    "the communicator has spawned or connected processes",
    "a rank has loaded a GPU's runtime",
    "a rank would have to copy a large buffer that has gaps or is in place",
    "Tenon ran out of memory",
    "Tenon has failed on this communicator",
};

constexpr const char* text_of(Reason reason) { return reason_texts[static_cast<std::size_t>(reason)]; }

}  // namespace tenon::guest
