/* Finds the MPI, and the profiling tools above it, among the libraries that the process has loaded. It loads none. */
#ifndef TENON_BINDINGS_MPI_PRELOAD_LOOKUP_H
#define TENON_BINDINGS_MPI_PRELOAD_LOOKUP_H

#include "bindings/mpi/preload/calls.h"

#include <stdbool.h>
#include <stdint.h>

/* One argument of an MPI function. Each takes one register or stack slot, whether the MPI's handles are integers or
 * pointers. The upper half of an `int` argument is undefined. */
typedef uintptr_t argument;

struct mpi_library {
    const char* file;
    void* handle;
    void* scope; /* the module that has loaded it with RTLD_LOCAL, or NULL if its symbols were global */
    bool is_open_mpi;
    int (*initialized)(int*);
    int (*comm_rank)(argument, int*);
    int (*comm_size)(argument, int*);
    int (*comm_remote_size)(argument, int*);
    int (*comm_test_inter)(argument, int*);
    int (*comm_call_errhandler)(argument, int);
};

/* Returns NULL while no library with the profiling interface is loaded. Once found, the MPI stays loaded. */
const struct mpi_library* find_mpi(void);

/* The definition of `name` that the program would call without this library, or NULL. */
tenon_mpi_function find_next(const char* name);

/* The same, but NULL if it is the MPI's. So it belongs to a profiling tool, or to a serial stand-in for an MPI. */
tenon_mpi_function find_tool(const char* name);

/* "openmpi", "mpich", or NULL for any other ABI. */
const char* abi_of(const struct mpi_library* mpi);

/* Lets modules that are loaded later use the symbols of the library that defines `function`, which may be NULL. */
void make_global(tenon_mpi_function function);

/* Whether another copy of this library follows this one in the search order. */
bool has_later_copy(void);

/* Writes the real path of this library's folder to `folder`, which has PATH_MAX bytes. */
void find_own_folder(char* folder);

/* dlsym, for a function. */
tenon_mpi_function function_in(void* handle, const char* name);

#endif
