/* Preloaded beneath Tenon. Once the MPI has started, rank 1 may map only $SPARE_MIB MiB more. */
#include "address_space.h"

#include <mpi.h>

#include <dlfcn.h>

static int limit_rank_1(int code) {
    int rank = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const char* spare = getenv("SPARE_MIB");
    if (rank == 1 && spare) limit_address_space(strtol(spare, NULL, 10) << 20);
    return code;
}

int PMPI_Init(int* argc, char*** argv) {
    int (*next)(int*, char***) = NULL;
    *(void**)&next = dlsym(RTLD_NEXT, "PMPI_Init");
    return limit_rank_1(next(argc, argv));
}

int PMPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
    int (*next)(int*, char***, int, int*) = NULL;
    *(void**)&next = dlsym(RTLD_NEXT, "PMPI_Init_thread");
    return limit_rank_1(next(argc, argv, required, provided));
}

int MPI_Init(int* argc, char*** argv) __attribute__((alias("PMPI_Init")));
