/* Inline puts, gets and atomic adds. On a peer whose heap is mapped they take a few instructions, which a function
 * call would double. Every other case, including every error, calls the library's slow path: the routine's name with
 * the prefix tenon_. */
#pragma once

#include <tenon/detail/shmem/routines.h>
#include <tenon/detail/shmem/windows.h>
#include <tenon/mca/copy.h>

/* While a profiling tool has replaced any of these routines, no PE gets a window, so that the tool sees every call. */
extern struct tenon_shmem_windows tenon_shmem_inline_windows;

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
/* clang-format off */
#define TENON_SHMEM_DECLARE_SLOW_PATH(result, name, generic, T, parameters, arguments) result tenon_##name parameters;
TENON_SHMEM_INLINED_ROUTINES(TENON_SHMEM_DECLARE_SLOW_PATH)

#if defined(__OPTIMIZE__) && !defined(TENON_SHMEM_NO_INLINE)

#define TENON_SHMEM_THERE(P, address, size) P* const there = (P*)tenon_shmem_map(&tenon_shmem_inline_windows, address, size, pe)
#define TENON_SHMEM_ALIGNED_THERE(T) \
    T* const there = __builtin_expect((uintptr_t)dest % sizeof(T) == 0, 1) ? (T*)tenon_shmem_map(&tenon_shmem_inline_windows, dest, 0, pe) : NULL
#define TENON_SHMEM_BYTES(T) (nelems <= (size_t)-1 / sizeof(T) ? nelems * sizeof(T) : (size_t)-1)

#define TENON_SHMEM_INLINE_COPIES(N, S, T, P) \
    TENON_SHMEM_INLINE void shmem##N##_put##S(P* dest, const P* source, size_t nelems, int pe) { \
        TENON_SHMEM_THERE(void, dest, TENON_SHMEM_BYTES(T)); \
        if (there && source) tenon_copy(there, source, nelems * sizeof(T)); \
        else tenon_shmem##N##_put##S(dest, source, nelems, pe); \
    } \
    TENON_SHMEM_INLINE void shmem##N##_get##S(P* dest, const P* source, size_t nelems, int pe) { \
        TENON_SHMEM_THERE(const void, source, TENON_SHMEM_BYTES(T)); \
        if (!there || !dest) tenon_shmem##N##_get##S(dest, source, nelems, pe); \
        else tenon_copy(dest, there, nelems * sizeof(T)); \
    }

#define TENON_SHMEM_INLINE_RMA(F, N, T) \
    TENON_SHMEM_INLINE_COPIES(N, , T, T) \
    TENON_SHMEM_INLINE_COPIES(N, _nbi, T, T) \
    TENON_SHMEM_INLINE void shmem##N##_p(T* dest, T value, int pe) { \
        TENON_SHMEM_THERE(volatile T, dest, 0); \
        if (there) *there = value; \
        else tenon_shmem##N##_p(dest, value, pe); \
    } \
    TENON_SHMEM_INLINE T shmem##N##_g(const T* source, int pe) { \
        TENON_SHMEM_THERE(const volatile T, source, 0); \
        return there ? *there : tenon_shmem##N##_g(source, pe); \
    }

#define TENON_SHMEM_INLINE_SUM(N, T, verb, parameters, arguments, operand) \
    TENON_SHMEM_INLINE void shmem##N##_atomic##verb parameters { \
        TENON_SHMEM_ALIGNED_THERE(T); \
        if (there) __atomic_fetch_add(there, operand, __ATOMIC_ACQ_REL); \
        else tenon_shmem##N##_atomic##verb arguments; \
    } \
    TENON_SHMEM_INLINE T shmem##N##_atomic_fetch##verb parameters { \
        TENON_SHMEM_ALIGNED_THERE(T); \
        return there ? __atomic_fetch_add(there, operand, __ATOMIC_ACQ_REL) : tenon_shmem##N##_atomic_fetch##verb arguments; \
    }
#define TENON_SHMEM_INLINE_AMO(F, N, T) \
    TENON_SHMEM_INLINE_SUM(N, T, _add, (T* dest, T value, int pe), (dest, value, pe), value) \
    TENON_SHMEM_INLINE_SUM(N, T, _inc, (T* dest, int pe), (dest, pe), 1)

TENON_SHMEM_INLINE_COPIES(, mem, char, void)
TENON_SHMEM_INLINE_COPIES(, mem_nbi, char, void)
TENON_SHMEM_RMA_TYPES(TENON_SHMEM_INLINE_RMA, )
TENON_SHMEM_AMO_TYPES(TENON_SHMEM_INLINE_AMO, )

#endif
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
