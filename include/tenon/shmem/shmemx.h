/* What Tenon adds to OpenSHMEM. */
#pragma once

#include <tenon/detail/shmem/hide_macros.h>
#include <tenon/shmem/shmem.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
namespace tenon {
class Runtime;
}

/// The Runtime beneath OpenSHMEM, from shmem_init until shmem_finalize. Its ranks are the PEs.
extern "C++" tenon::Runtime& shmemx_runtime();

extern "C" {
#endif

/* Leaves every process's `size` bytes in `all`, in the order of the ranks. Returns 0 on success. */
typedef int (*shmemx_allgather_t)(void* context, const void* own, void* all, size_t size);

/* As shmem_init, for processes that another library has started. Only this call uses `allgather`. */
void shmemx_init_gathered(int pe, int npes, shmemx_allgather_t allgather, void* context);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop

/* For programs that have included mpi.h first. */
#ifdef MPI_VERSION
/* NOLINTBEGIN(modernize-avoid-c-style-cast): it is C too */
static __inline__ int tenon_shmem_allgather_in_comm(void* comm, const void* own, void* all, size_t size) {
    return MPI_Allgather(own, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE, *(MPI_Comm*)comm) != MPI_SUCCESS;
}

/* As shmem_init, under any MPI's launcher. The PEs are the ranks of `comm`. */
static __inline__ void shmemx_init_from_comm(MPI_Comm comm) {
    int rank = 0;
    int size = 0;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    shmemx_init_gathered(rank, size, tenon_shmem_allgather_in_comm, (void*)&comm);
}
/* NOLINTEND(modernize-avoid-c-style-cast) */
#endif

TENON_SHMEM_OWN_NAMES(TENON_SHMEM_RESTORE)
