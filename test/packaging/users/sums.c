#include <mpi.h>

#include <stdio.h>

int main(int argc, char** argv) {
    int rank = 0;
    int size = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int round = 0; round < 100; ++round) {
        const int own = rank + round;
        int sum = 0;
        MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        if (sum != (size * (size - 1) / 2) + (size * round)) MPI_Abort(MPI_COMM_WORLD, 1);
    }
    if (rank == 0) printf("%d ranks have the right sums\n", size);
    MPI_Finalize();
}
