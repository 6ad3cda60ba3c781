/* Tells which ranks of a job on one node have Tenon, without an MPI message, which a rank without Tenon could match.
 *
 *   each rank with Tenon binds an abstract Unix socket, its mark, named after the user, the job and the rank
 *   MPI_Init, which no rank leaves before all ranks of the node have entered it
 *   each rank with Tenon looks for the marks of all ranks, its own included
 *
 * So all get the same answer. The kernel removes a mark with its process. */
#ifndef TENON_BINDINGS_MPI_PRELOAD_ROLL_CALL_H
#define TENON_BINDINGS_MPI_PRELOAD_ROLL_CALL_H

#include "bindings/mpi/preload/launcher.h"

/* Two sockets. Either may be -1. */
struct roll_call {
    int mark;
    int probe;
};

/* If it fails, this rank counts as one without Tenon. */
struct roll_call join_roll_call(const struct launch* launch);

/* The lowest rank that has a mark, or that has none. Returns -1 if there is no such rank. */
int lowest_rank(const struct roll_call* roll_call, const struct launch* launch, bool has_mark);

/* Call it only when no rank will look for this rank's mark any more. */
void leave_roll_call(struct roll_call* roll_call);

#endif
