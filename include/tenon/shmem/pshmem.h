/* The profiling interface: each routine of shmem.h that is not generic, with a p before its name. */
#pragma once

#include <tenon/detail/shmem/hide_macros.h>
#include <tenon/shmem/shmem.h>

/* Clang treats a tool's own definition of a routine as inline, because the definition in shmem.h is inline. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wstatic-in-inline"
#endif

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TENON_SHMEM_DECLARE_SHIFTED(result, name, generic, T, parameters, arguments) result p##name parameters;
TENON_SHMEM_PLAIN_ROUTINES(TENON_SHMEM_DECLARE_SHIFTED)
TENON_SHMEM_TYPED_ROUTINES(TENON_SHMEM_DECLARE_SHIFTED)
TENON_SHMEM_LONG_ROUTINES(TENON_SHMEM_DECLARE_SHIFTED)
/* NOLINTEND(bugprone-macro-parentheses) */
__attribute__((__noreturn__)) void pshmem_global_exit(int status);
void pshmem_pcontrol(int level, ...);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

TENON_SHMEM_OWN_NAMES(TENON_SHMEM_RESTORE)
