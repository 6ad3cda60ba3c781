/* Calls the large-count collectives on three ranks if the process has them, as mpi4py does, whatever mpi.h declares. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

typedef const void* input;
typedef const MPI_Count* counts;
typedef const MPI_Aint* places;

#define LARGE(name, ...) ((int (*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, "MPI_" #name "_c"))
#define EXPECT(condition) ((condition) ? 0 : (printf("line %d: %s\n", __LINE__, #condition), ++failures))

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    int failures = 0;
    int rank = 0;
    MPI_Comm_rank(world, &rank);
    const MPI_Count ones[] = {1, 1, 1};
    const MPI_Aint reversed[] = {2, 1, 0};
    const void* wild = (const void*)8; /* NOLINT(performance-no-int-to-ptr): for arguments that must not be read */
    const int own[] = {10 * rank, 10 * rank + 1, 10 * rank + 2};
    int got[3] = {0};

    LARGE(Allreduce, input, void*, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm)(own, got, 2, MPI_INT, MPI_SUM, world);
    EXPECT(got[0] == 30 && got[1] == 33 && got[2] == 0);

    LARGE(Gatherv, input, MPI_Count, MPI_Datatype, void*, counts, places, MPI_Datatype, int, MPI_Comm)
    (own, 1, MPI_INT, got, rank == 1 ? ones : wild, rank == 1 ? reversed : NULL, MPI_INT, 1, world);
    EXPECT(rank != 1 || (got[0] == 20 && got[1] == 10 && got[2] == 0));

    LARGE(Scatterv, input, counts, places, MPI_Datatype, void*, MPI_Count, MPI_Datatype, int, MPI_Comm)
    (own, rank == 2 ? ones : NULL, rank == 2 ? reversed : wild, MPI_INT, got, 1, MPI_INT, 2, world);
    EXPECT(got[0] == 22 - rank);

    LARGE(Reduce_scatter, input, void*, counts, MPI_Datatype, MPI_Op, MPI_Comm)(own, got, ones, MPI_INT, MPI_SUM,
                                                                                world);
    EXPECT(got[0] == 30 + 3 * rank);

    const MPI_Aint in_order[] = {0, 1, 2};
    LARGE(Alltoallv, input, counts, places, MPI_Datatype, void*, counts, places, MPI_Datatype, MPI_Comm)
    (own, ones, in_order, MPI_INT, got, ones, reversed, MPI_INT, world);
    EXPECT(got[0] == 20 + rank && got[1] == 10 + rank && got[2] == rank);
    LARGE(Alltoallv, input, counts, places, MPI_Datatype, void*, counts, places, MPI_Datatype, MPI_Comm)
    (MPI_IN_PLACE, wild, wild, MPI_INT, got, ones, reversed, MPI_INT, world);
    EXPECT(got[0] == own[2] && got[1] == own[1] && got[2] == own[0]);

    /* Rank 0 alone gathers from the other two. */
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm inter = MPI_COMM_NULL;
    MPI_Comm_split(world, rank > 0, 0, &half);
    MPI_Intercomm_create(half, 0, world, rank > 0 ? 0 : 1, 0, &inter);
    LARGE(Gatherv, input, MPI_Count, MPI_Datatype, void*, counts, places, MPI_Datatype, int, MPI_Comm)
    (own, 1, MPI_INT, got, rank == 0 ? ones : wild, rank == 0 ? reversed : wild, MPI_INT, rank == 0 ? MPI_ROOT : 0,
     inter);
    EXPECT(rank != 0 || (got[2] == 10 && got[1] == 20));

#if MPI_VERSION < 4
    const MPI_Count too_many = ((MPI_Count)1 << 32) + 1;
    EXPECT(LARGE(Bcast, void*, MPI_Count, MPI_Datatype, int, MPI_Comm)(got, too_many, MPI_INT, 0, world) ==
           MPI_ERR_COUNT);
    const MPI_Aint too_far[] = {too_many, too_many + 1, too_many + 2};
    EXPECT(LARGE(Alltoallv, input, counts, places, MPI_Datatype, void*, counts, places, MPI_Datatype, MPI_Comm)(
               own, ones, too_far, MPI_INT, got, ones, in_order, MPI_INT, world) == MPI_ERR_COUNT);
#endif
    MPI_Finalize();
    return failures;
}
