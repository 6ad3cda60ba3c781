/* With LIBRARY, a serial stand-in for an MPI, which has no profiling interface. Otherwise a program that uses it. */
#include <stdio.h>

/* NOLINTBEGIN(readability-identifier-naming): MPI's names */
int MPI_Init(int* argc, char*** argv);
int MPI_Barrier(int communicator);
/* NOLINTEND(readability-identifier-naming) */

#ifdef LIBRARY
int MPI_Init(int* argc, char*** argv) { return argc == NULL && argv == NULL ? 0 : 1; }
int MPI_Barrier(int communicator) { return communicator + 1; }
#else
int main(void) {
    if (MPI_Init(NULL, NULL) != 0) return 1;
    printf("barrier %d\n", MPI_Barrier(41));
    return 0;
}
#endif
