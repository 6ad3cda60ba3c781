/* A profiling tool that counts calls. With BY_DLSYM it initialises as Darshan does: it defines PMPI_Init too, and finds
 * the MPI's by dlsym. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

static int inits;
static int scans;

#ifdef BY_DLSYM
int PMPI_Init(int* argc, char*** argv) {
    ++inits;
    return ((int (*)(int*, char***))dlsym(RTLD_NEXT, "PMPI_Init"))(argc, argv);
}
int MPI_Init(int* argc, char*** argv) __attribute__((alias("PMPI_Init")));
#else
int MPI_Init(int* argc, char*** argv) {
    ++inits;
    return PMPI_Init(argc, argv);
}
#endif

int MPI_Scan(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
    ++scans;
    return PMPI_Scan(sendbuf, recvbuf, count, datatype, op, comm);
}

int MPI_Finalize(void) {
    printf("the tool saw %d init and %d scans\n", inits, scans);
    return PMPI_Finalize();
}
