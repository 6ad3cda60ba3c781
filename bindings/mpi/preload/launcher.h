/* What the launcher's environment variables say about this rank's job. */
#ifndef TENON_BINDINGS_MPI_PRELOAD_LAUNCHER_H
#define TENON_BINDINGS_MPI_PRELOAD_LAUNCHER_H

#include <stdbool.h>
#include <stdint.h>

struct launch {
    int rank;         /* -1 if no launcher has set it */
    int size;         /* -1 if it is not known */
    bool is_one_node; /* all ranks are on this node, and `key` is valid */
    uint64_t key;     /* the same for all those ranks, and for no other job that runs on the node */
    bool is_vouched;  /* TENON_MPI_ALL_RANKS says that all ranks have Tenon */
};

/* Call it before MPI_Init, which may change the variables. */
struct launch read_launch(bool is_open_mpi);

#endif
