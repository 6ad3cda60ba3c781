// MPI, OpenSHMEM and the C++ API in one program. Its argument says which of MPI and Tenon ends first.
#include <tenon/mpi.hpp>
#include <tenon/tenon.hpp>

#include <shmemx.h>

#include <iostream>

namespace {

long greetings = 0;

bool refuses(MPI_Comm comm) {
    try {
        std::ignore = tenon::mpi::gathering_of(comm);
        return false;
    } catch (const tenon::UsageError&) {
        return true;
    }
}

}  // namespace

int main(int argc, char** argv) {
    const bool mpi_ends_first = std::string_view(argv[argc - 1]) == "mpi";
    bool is_right = refuses(MPI_COMM_WORLD);
    MPI_Init(&argc, &argv);
    is_right = refuses(MPI_COMM_NULL) && is_right;
    int rank = 0;
    int size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    int by_mpi = 0;
    MPI_Allreduce(&rank, &by_mpi, 1, MPI_INT, MPI_SUM, half);
    {
        tenon::Runtime of_half = tenon::mpi::make_runtime(half);
        is_right = of_half.world().allreduce(rank, tenon::sum) == by_mpi && is_right;
    }
    {
        tenon::Runtime runtime = tenon::mpi::make_runtime(MPI_COMM_WORLD);
        const tenon::Team team = tenon::mpi::make_team(runtime, half);
        shmemx_init_from_comm(MPI_COMM_WORLD);
        MPI_Comm_free(&half);
        if (mpi_ends_first) MPI_Finalize();

        is_right = team.allreduce(rank, tenon::sum) == by_mpi && team.rank() == (size - 1 - rank) / 2 && is_right;
        shmem_atomic_inc(&greetings, 0);
        shmem_barrier_all();
        is_right = shmem_my_pe() == rank && shmem_g(&greetings, 0) == size && is_right;
        shmem_finalize();
    }
    if (!mpi_ends_first) MPI_Finalize();
    std::cout << (is_right ? "right\n" : "wrong\n");
}
