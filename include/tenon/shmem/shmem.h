/* OpenSHMEM 1.5, for C and C++. tenon/detail/shmem/routines.h lists the routines, and docs/openshmem.md has the rest.
 */
#pragma once

#include <tenon/detail/shmem/constants.h>
#include <tenon/detail/shmem/hide_macros.h>
#include <tenon/detail/shmem/routines.h>

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier,readability-identifier-naming) */
#ifdef __cplusplus
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"
extern "C" {
#endif
#pragma GCC visibility push(default)

#define TENON_SHMEM_DECLARE(result, name, generic, T, parameters, arguments) result name parameters;
TENON_SHMEM_PLAIN_ROUTINES(TENON_SHMEM_DECLARE)
TENON_SHMEM_TYPED_ROUTINES(TENON_SHMEM_DECLARE)
#ifndef __cplusplus
TENON_SHMEM_LONG_ROUTINES(TENON_SHMEM_DECLARE)
#endif
__attribute__((__noreturn__)) void shmem_global_exit(int status);
void shmem_pcontrol(int level, ...);

#include <tenon/detail/shmem/inline.h>

#pragma GCC visibility pop
#ifdef __cplusplus
}
#pragma GCC diagnostic pop
#endif

#if defined(__cplusplus) && !defined(TENON_SHMEM_NO_GENERICS)
extern "C++" {
#define TENON_SHMEM_OVERLOAD(result, name, generic, T, parameters, arguments) \
    static inline result generic parameters { return name arguments; }
TENON_SHMEM_GENERIC_ROUTINES(TENON_SHMEM_OVERLOAD, DISTINCT_)
static inline int shmem_sync(shmem_team_t team) { return shmem_team_sync(team); }
#include <tenon/detail/shmem/older_cxx.h>
}
#elif defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L && !defined(TENON_SHMEM_NO_GENERICS)
#include <tenon/detail/shmem/generics.h>
#endif
/* NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier,readability-identifier-naming) */

TENON_SHMEM_OWN_NAMES(TENON_SHMEM_RESTORE)
