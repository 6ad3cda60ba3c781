/* on_a_copy COUNT: an MPI program that makes that many barriers, all on a copy of MPI_COMM_WORLD. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; --left) MPI_Barrier(copy);
    MPI_Comm_free(&copy);
    return MPI_Finalize();
}
