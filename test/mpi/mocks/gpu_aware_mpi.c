/* Preloaded beneath Tenon, it makes the MPI one that can use the memory of gpu_runtime.c, in a few calls. */
#include <mpi.h>

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

static void set_access(bool is_open) {
    static void (*function)(bool);
    if (!function) {
        void* runtime = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
        if (!runtime) return;
        *(void**)&function = dlsym(runtime, "mock_gpu_set_access");
    }
    function(is_open);
}

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
#define WITH_ACCESS(name, parameters, arguments)          \
    int PMPI_##name parameters {                          \
        static int(*next) parameters;                     \
        *(void**)&next = dlsym(RTLD_NEXT, "PMPI_" #name); \
        set_access(true);                                 \
        const int code = next arguments;                  \
        set_access(false);                                \
        return code;                                      \
    }

WITH_ACCESS(Pack, (const void* in, int count, MPI_Datatype type, void* out, int size, int* position, MPI_Comm comm),
            (in, count, type, out, size, position, comm))
WITH_ACCESS(Unpack, (const void* in, int size, int* position, void* out, int count, MPI_Datatype type, MPI_Comm comm),
            (in, size, position, out, count, type, comm))
WITH_ACCESS(Bcast, (void* data, int count, MPI_Datatype type, int root, MPI_Comm comm), (data, count, type, root, comm))
WITH_ACCESS(Allreduce, (const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
            (in, out, count, type, op, comm))
WITH_ACCESS(Allgather,
            (const void* in, int count, MPI_Datatype type, void* out, int out_count, MPI_Datatype out_type,
             MPI_Comm comm),
            (in, count, type, out, out_count, out_type, comm))
WITH_ACCESS(Alltoall,
            (const void* in, int count, MPI_Datatype type, void* out, int out_count, MPI_Datatype out_type,
             MPI_Comm comm),
            (in, count, type, out, out_count, out_type, comm))
/* NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
