/* The large-count calls, for an MPI that lacks them. A program such as mpi4py has weak references to them, and calls
 * them because this library defines them. */
#ifndef TENON_BINDINGS_MPI_PRELOAD_NARROWING_H
#define TENON_BINDINGS_MPI_PRELOAD_NARROWING_H

#include "bindings/mpi/preload/lookup.h"

enum { most_arguments = 9 };

/* One letter for each argument. The communicator is always the last.
 *
 *   c  a count
 *   a  counts, one for each peer, and then their displacements (d)
 *   r  the same, but significant only at the root, which is the last argument but one
 *   s  the same, but not significant if the first argument is MPI_IN_PLACE
 *   l  counts, one for each rank of the local group, with no displacements */
#define LAYOUT_Bcast "-c---"
#define LAYOUT_Gather "-c--c---"
#define LAYOUT_Gatherv "-c--rd---"
#define LAYOUT_Scatter "-c--c---"
#define LAYOUT_Scatterv "-rd--c---"
#define LAYOUT_Allgather "-c--c--"
#define LAYOUT_Allgatherv "-c--ad--"
#define LAYOUT_Alltoall "-c--c--"
#define LAYOUT_Alltoallv "-sd--ad--"
#define LAYOUT_Alltoallw "-sd--ad--"
#define LAYOUT_Reduce "--c----"
#define LAYOUT_Allreduce "--c---"
#define LAYOUT_Reduce_scatter "--l---"
#define LAYOUT_Reduce_scatter_block "--c---"
#define LAYOUT_Scan "--c---"
#define LAYOUT_Exscan "--c---"

/* Converts the counts among `arguments` to `int`, and calls `plain` with them. A count that does not fit, or whose
 * displacement does not, becomes -1, so that the MPI raises the error. An MPI must be loaded. */
int call_narrowed(tenon_mpi_function plain, const char* layout, argument arguments[most_arguments]);

#endif
