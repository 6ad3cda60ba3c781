/* Decides whether Tenon runs in this job, and loads the binding if so. */
#ifndef TENON_BINDINGS_MPI_PRELOAD_START_H
#define TENON_BINDINGS_MPI_PRELOAD_START_H

#include "bindings/mpi/preload/lookup.h"

/* Call it once, before the MPI's own MPI_Init. It loads nothing, so the MPI gets the libraries that it asks for. */
void prepare_start(const struct mpi_library* mpi);

/* Call it once, after that MPI_Init. Returns the binding's entry on all ranks, or NULL on all. */
tenon_mpi_start_function* load_binding(const struct mpi_library* mpi);

#endif
