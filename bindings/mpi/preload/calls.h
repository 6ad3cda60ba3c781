/* What the preloaded library and the binding share. It needs no mpi.h, so it serves every MPI. */
#ifndef TENON_BINDINGS_MPI_PRELOAD_CALLS_H
#define TENON_BINDINGS_MPI_PRELOAD_CALLS_H

/* X(NAME, N) for each collective that also has a large-count form, MPI_NAME_c. N is its number of arguments. */
#define TENON_MPI_COUNTED_CALLS(X) \
    X(Bcast, 5)                    \
    X(Gather, 8)                   \
    X(Gatherv, 9)                  \
    X(Scatter, 8)                  \
    X(Scatterv, 9)                 \
    X(Allgather, 7)                \
    X(Allgatherv, 8)               \
    X(Alltoall, 7)                 \
    X(Alltoallv, 9)                \
    X(Alltoallw, 9)                \
    X(Reduce, 7)                   \
    X(Allreduce, 6)                \
    X(Reduce_scatter, 6)           \
    X(Reduce_scatter_block, 6)     \
    X(Scan, 6)                     \
    X(Exscan, 6)

/* The same for the other calls that the binding sees. */
#define TENON_MPI_PLAIN_CALLS(X) \
    X(Barrier, 1)                \
    X(Comm_free, 1)              \
    X(Comm_disconnect, 1)

/* NOLINTBEGIN(modernize-use-using, modernize-redundant-void-arg, readability-identifier-naming): it is C too */

/* An MPI function. It is cast to its own type before it is called. */
typedef void (*tenon_mpi_function)(void);

/* One function for each of those calls, such as `Bcast` and `Bcast_c`. */
typedef struct tenon_mpi_calls {
#define TENON_MPI_COUNTED_MEMBERS(name, arguments) tenon_mpi_function name, name##_c;
#define TENON_MPI_PLAIN_MEMBER(name, arguments) tenon_mpi_function name;
    TENON_MPI_COUNTED_CALLS(TENON_MPI_COUNTED_MEMBERS)
    TENON_MPI_PLAIN_CALLS(TENON_MPI_PLAIN_MEMBER)
} tenon_mpi_calls;

/* The binding's one entry, `tenon_mpi_start`. It is collective over MPI_COMM_WORLD, and is called at the end of
 * MPI_Init, once every rank has loaded the binding.
 *
 * `native` has the MPI's own PMPI_ functions, or NULL for a large-count form that the MPI lacks. It stays valid.
 *
 * If Tenon has started, the entry fills in `taken` and returns 1. From then on each call goes to `taken` in place of a
 * function of `native`, even after MPI_Finalize. Otherwise it says why, and returns 0 on all ranks. */
typedef int tenon_mpi_start_function(const tenon_mpi_calls* native, tenon_mpi_calls* taken);

/* NOLINTEND(modernize-use-using, modernize-redundant-void-arg, readability-identifier-naming) */

#endif
