/* The first MPI messages of Tenon's, in a module that is compiled for one ABI and needs nothing but the MPI. */
#ifndef TENON_BINDINGS_MPI_HANDSHAKE_HANDSHAKE_H
#define TENON_BINDINGS_MPI_HANDSHAKE_HANDSHAKE_H

#include <stdbool.h>

typedef struct tenon_mpi_world {
    int rank;
    int size;
    bool is_spawned;
} tenon_mpi_world;

/* The module exports one of these, as `tenon_mpi_handshake`. */
typedef struct tenon_mpi_handshake_functions {
    /* It sends nothing. */
    tenon_mpi_world (*world)(void);

    /* Collective. Returns whether all ranks have the same version of Tenon. If some rank gives a wrong answer, or none
     * within TENON_MPI_TIMEOUT seconds, it aborts the job: a collective call cannot be withdrawn. */
    bool (*greet)(void);

    /* Collective, after `greet`. Returns -1 if no rank has failed. */
    int (*lowest_failed_rank)(bool has_failed);
} tenon_mpi_handshake_functions;

#endif
