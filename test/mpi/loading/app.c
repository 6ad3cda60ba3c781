/* A small MPI program. With the argument `spawn` it also starts two children, and with `nonblocking` its first
 * collective is one that could match Tenon's handshake. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
    const char* mode = argc > 1 ? argv[1] : "";
    int provided = 0;
    if (strcmp(mode, "pmpi") == 0) {
        PMPI_Init_thread(&argc, &argv, MPI_THREAD_SINGLE, &provided); /* as a Fortran library does */
    } else {
        MPI_Init(&argc, &argv);
    }
    if (strcmp(mode, "nonblocking") == 0) {
        const int64_t zeros[4] = {0};
        int64_t minima[4];
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Iallreduce(zeros, minima, 4, MPI_INT64_T, MPI_MIN, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }

    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int sum = rank + 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    int unused = 0;
    for (int call = 0; call < 7; ++call) MPI_Scan(&rank, &unused, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);

    MPI_Comm other = MPI_COMM_NULL;
    MPI_Comm_get_parent(&other);
    if (rank == 0) printf("%s %d\n", other == MPI_COMM_NULL ? "sum" : "children", sum);
    if (strcmp(mode, "spawn") == 0)
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    if (other != MPI_COMM_NULL) {
        MPI_Barrier(other);
        MPI_Comm_disconnect(&other);
    }
    return MPI_Finalize();
}
