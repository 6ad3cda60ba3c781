/* Every routine of OpenSHMEM, once. The declarations, the profiling names, the overloads of C++ and the library's entry
   points all come from these tables, each through a form of its own:

       F(result, name, generic name, type, (parameters), (arguments))

   N is the name of the type T. A routine on untyped memory has no N, but a suffix S, and its pointers are to P. */
#pragma once

#include <tenon/detail/shmem/types.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
/* clang-format off */
#define TENON_SHMEM_LIST(...) __VA_ARGS__

/* W is one of these two: a routine alone, or with its twin that takes a context. */
#define TENON_SHMEM_ONE(F, result, name, generic, T, parameters, arguments) F(result, shmem##name, generic, T, parameters, arguments)
#define TENON_SHMEM_TWO(F, result, name, generic, T, parameters, arguments) \
    F(result, shmem##name, generic, T, parameters, arguments) \
    F(result, shmem_ctx##name, generic, T, (shmem_ctx_t ctx, TENON_SHMEM_LIST parameters), (ctx, TENON_SHMEM_LIST arguments))

/* Remote memory access. */
#define TENON_SHMEM_COPY(W, F, name, generic, T, P) \
    W(F, void, name, generic, T, (P* dest, const P* source, size_t nelems, int pe), (dest, source, nelems, pe))
#define TENON_SHMEM_STRIDED(F, name, generic, T, P) \
    TENON_SHMEM_TWO(F, void, name, generic, T, (P* dest, const P* source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe), \
                    (dest, source, dst, sst, nelems, pe))
#define TENON_SHMEM_SIGNALLED(F, name, generic, T, P) \
    TENON_SHMEM_TWO(F, void, name, generic, T, \
                    (P* dest, const P* source, size_t nelems, uint64_t* sig_addr, uint64_t signal, int sig_op, int pe), \
                    (dest, source, nelems, sig_addr, signal, sig_op, pe))

#define TENON_SHMEM_COPIES(W, F, N, S, T, P) \
    TENON_SHMEM_COPY(W, F, N##_put##S, shmem_put, T, P) \
    TENON_SHMEM_COPY(W, F, N##_get##S, shmem_get, T, P)
#define TENON_SHMEM_NBI_COPIES(W, F, N, S, T, P) \
    TENON_SHMEM_COPY(W, F, N##_put##S##_nbi, shmem_put_nbi, T, P) \
    TENON_SHMEM_COPY(W, F, N##_get##S##_nbi, shmem_get_nbi, T, P)
#define TENON_SHMEM_ELEMENTS(W, F, N, T) \
    W(F, void, N##_p, shmem_p, T, (T* dest, T value, int pe), (dest, value, pe)) \
    W(F, T, N##_g, shmem_g, T, (const T* source, int pe), (source, pe))
#define TENON_SHMEM_BLOCKS(F, N, S, T, P) \
    TENON_SHMEM_COPIES(TENON_SHMEM_TWO, F, N, S, T, P) \
    TENON_SHMEM_NBI_COPIES(TENON_SHMEM_TWO, F, N, S, T, P) \
    TENON_SHMEM_SIGNALLED(F, N##_put##S##_signal, shmem_put_signal, T, P) \
    TENON_SHMEM_SIGNALLED(F, N##_put##S##_signal_nbi, shmem_put_signal_nbi, T, P)
#define TENON_SHMEM_STRIDES(F, N, S, T, P) \
    TENON_SHMEM_STRIDED(F, N##_iput##S, shmem_iput, T, P) \
    TENON_SHMEM_STRIDED(F, N##_iget##S, shmem_iget, T, P)
#define TENON_SHMEM_SIZED_RMA(F, S) TENON_SHMEM_BLOCKS(F, , S, char[S / 8], void) TENON_SHMEM_STRIDES(F, , S, char[S / 8], void)
#define TENON_SHMEM_RMA(F, N, T) \
    TENON_SHMEM_ELEMENTS(TENON_SHMEM_TWO, F, N, T) TENON_SHMEM_BLOCKS(F, N, , T, T) TENON_SHMEM_STRIDES(F, N, , T, T)

/* Atomics. */
#define TENON_SHMEM_UPDATE(W, F, result, name, generic, T) W(F, result, name, generic, T, (T* dest, T value, int pe), (dest, value, pe))
#define TENON_SHMEM_STEP(W, F, result, name, generic, T) W(F, result, name, generic, T, (T* dest, int pe), (dest, pe))
#define TENON_SHMEM_UPDATE_NBI(F, name, generic, T) \
    TENON_SHMEM_TWO(F, void, name, generic, T, (T* fetch, T* dest, T value, int pe), (fetch, dest, value, pe))

#define TENON_SHMEM_SUMS(W, F, N, T) \
    TENON_SHMEM_UPDATE(W, F, void, N##_atomic_add, shmem_atomic_add, T) \
    TENON_SHMEM_UPDATE(W, F, T, N##_atomic_fetch_add, shmem_atomic_fetch_add, T) \
    TENON_SHMEM_STEP(W, F, void, N##_atomic_inc, shmem_atomic_inc, T) \
    TENON_SHMEM_STEP(W, F, T, N##_atomic_fetch_inc, shmem_atomic_fetch_inc, T)
#define TENON_SHMEM_AMO(F, N, T) \
    TENON_SHMEM_SUMS(TENON_SHMEM_TWO, F, N, T) \
    TENON_SHMEM_UPDATE_NBI(F, N##_atomic_fetch_add_nbi, shmem_atomic_fetch_add_nbi, T) \
    TENON_SHMEM_TWO(F, void, N##_atomic_fetch_inc_nbi, shmem_atomic_fetch_inc_nbi, T, (T* fetch, T* dest, int pe), (fetch, dest, pe)) \
    TENON_SHMEM_TWO(F, T, N##_atomic_compare_swap, shmem_atomic_compare_swap, T, (T* dest, T cond, T value, int pe), (dest, cond, value, pe)) \
    TENON_SHMEM_TWO(F, void, N##_atomic_compare_swap_nbi, shmem_atomic_compare_swap_nbi, T, \
                    (T* fetch, T* dest, T cond, T value, int pe), (fetch, dest, cond, value, pe))
#define TENON_SHMEM_EXTENDED_AMO(F, N, T) \
    TENON_SHMEM_TWO(F, T, N##_atomic_fetch, shmem_atomic_fetch, T, (const T* source, int pe), (source, pe)) \
    TENON_SHMEM_TWO(F, void, N##_atomic_fetch_nbi, shmem_atomic_fetch_nbi, T, (T* fetch, const T* source, int pe), (fetch, source, pe)) \
    TENON_SHMEM_UPDATE(TENON_SHMEM_TWO, F, void, N##_atomic_set, shmem_atomic_set, T) \
    TENON_SHMEM_UPDATE(TENON_SHMEM_TWO, F, T, N##_atomic_swap, shmem_atomic_swap, T) \
    TENON_SHMEM_UPDATE_NBI(F, N##_atomic_swap_nbi, shmem_atomic_swap_nbi, T)
#define TENON_SHMEM_BITS(F, N, T, how) \
    TENON_SHMEM_UPDATE(TENON_SHMEM_TWO, F, void, N##_atomic##how, shmem_atomic##how, T) \
    TENON_SHMEM_UPDATE(TENON_SHMEM_TWO, F, T, N##_atomic_fetch##how, shmem_atomic_fetch##how, T) \
    TENON_SHMEM_UPDATE_NBI(F, N##_atomic_fetch##how##_nbi, shmem_atomic_fetch##how##_nbi, T)
#define TENON_SHMEM_BITWISE_AMO(F, N, T) TENON_SHMEM_BITS(F, N, T, _and) TENON_SHMEM_BITS(F, N, T, _or) TENON_SHMEM_BITS(F, N, T, _xor)

/* The old names take all the types of the new, as programs for other implementations expect. */
#define TENON_SHMEM_OLD_AMO(F, N, T) \
    TENON_SHMEM_UPDATE(TENON_SHMEM_ONE, F, void, N##_add, shmem_add, T) \
    TENON_SHMEM_UPDATE(TENON_SHMEM_ONE, F, T, N##_fadd, shmem_fadd, T) \
    TENON_SHMEM_STEP(TENON_SHMEM_ONE, F, void, N##_inc, shmem_inc, T) \
    TENON_SHMEM_STEP(TENON_SHMEM_ONE, F, T, N##_finc, shmem_finc, T) \
    F(T, shmem##N##_cswap, shmem_cswap, T, (T* dest, T cond, T value, int pe), (dest, cond, value, pe))
#define TENON_SHMEM_OLD_EXTENDED_AMO(F, N, T) \
    F(T, shmem##N##_fetch, shmem_fetch, T, (const T* source, int pe), (source, pe)) \
    TENON_SHMEM_UPDATE(TENON_SHMEM_ONE, F, void, N##_set, shmem_set, T) \
    TENON_SHMEM_UPDATE(TENON_SHMEM_ONE, F, T, N##_swap, shmem_swap, T)

/* Waits and tests. V is the type of what the variables are compared with. */
#define TENON_SHMEM_WATCH(F, result, N, verb, T, V) \
    F(result, shmem##N##verb, shmem##verb, T, (T* ivars, size_t nelems, const int* status, int cmp, V cmp_value), \
      (ivars, nelems, status, cmp, cmp_value))
#define TENON_SHMEM_WATCH_SOME(F, N, verb, T, V) \
    F(size_t, shmem##N##verb, shmem##verb, T, (T* ivars, size_t nelems, size_t* indices, const int* status, int cmp, V cmp_value), \
      (ivars, nelems, indices, status, cmp, cmp_value))
#define TENON_SHMEM_WATCHES(F, N, S, T, V) \
    TENON_SHMEM_WATCH(F, void, N, _wait_until_all##S, T, V) TENON_SHMEM_WATCH(F, int, N, _test_all##S, T, V) \
    TENON_SHMEM_WATCH(F, size_t, N, _wait_until_any##S, T, V) TENON_SHMEM_WATCH(F, size_t, N, _test_any##S, T, V) \
    TENON_SHMEM_WATCH_SOME(F, N, _wait_until_some##S, T, V) TENON_SHMEM_WATCH_SOME(F, N, _test_some##S, T, V)
#define TENON_SHMEM_WAITS(F, N, T) \
    F(void, shmem##N##_wait_until, shmem_wait_until, T, (T* ivar, int cmp, T cmp_value), (ivar, cmp, cmp_value)) \
    F(int, shmem##N##_test, shmem_test, T, (T* ivar, int cmp, T cmp_value), (ivar, cmp, cmp_value)) \
    TENON_SHMEM_WATCHES(F, N, , T, T) TENON_SHMEM_WATCHES(F, N, _vector, T, const T*)
#define TENON_SHMEM_OLD_WAIT(F, N, T) F(void, shmem##N##_wait, shmem_wait, T, (T* ivar, T cmp_value), (ivar, cmp_value))

/* Collectives on teams. */
#define TENON_SHMEM_EXCHANGE(F, name, generic, T, P) \
    F(int, name, generic, T, (shmem_team_t team, P* dest, const P* source, size_t nelems), (team, dest, source, nelems))
#define TENON_SHMEM_EXCHANGES(F, N, S, T, P) \
    TENON_SHMEM_EXCHANGE(F, shmem##N##_alltoall##S, shmem_alltoall, T, P) \
    TENON_SHMEM_EXCHANGE(F, shmem##N##_collect##S, shmem_collect, T, P) \
    TENON_SHMEM_EXCHANGE(F, shmem##N##_fcollect##S, shmem_fcollect, T, P) \
    F(int, shmem##N##_alltoalls##S, shmem_alltoalls, T, \
      (shmem_team_t team, P* dest, const P* source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems), (team, dest, source, dst, sst, nelems)) \
    F(int, shmem##N##_broadcast##S, shmem_broadcast, T, \
      (shmem_team_t team, P* dest, const P* source, size_t nelems, int pe_root), (team, dest, source, nelems, pe_root))
#define TENON_SHMEM_COLLECTIVES(F, N, T) TENON_SHMEM_EXCHANGES(F, N, , T, T)

#define TENON_SHMEM_REDUCE(F, N, T, how) TENON_SHMEM_EXCHANGE(F, shmem##N##how##_reduce, shmem##how##_reduce, T, T)
#define TENON_SHMEM_MASK_REDUCTIONS(F, N, T) TENON_SHMEM_REDUCE(F, N, T, _and) TENON_SHMEM_REDUCE(F, N, T, _or) TENON_SHMEM_REDUCE(F, N, T, _xor)
#define TENON_SHMEM_ORDER_REDUCTIONS(F, N, T) TENON_SHMEM_REDUCE(F, N, T, _max) TENON_SHMEM_REDUCE(F, N, T, _min)
#define TENON_SHMEM_SUM_REDUCTIONS(F, N, T) TENON_SHMEM_REDUCE(F, N, T, _sum) TENON_SHMEM_REDUCE(F, N, T, _prod)

/* Collectives on active sets. */
#define TENON_SHMEM_SET int pe_start, int log_pe_stride, int pe_size
#define TENON_SHMEM_ON_SET(F, name, generic, T, parameters, arguments) \
    F(void, name, generic, T, (void* dest, const void* source, TENON_SHMEM_LIST parameters, TENON_SHMEM_SET, long* p_sync), \
      (dest, source, TENON_SHMEM_LIST arguments, pe_start, log_pe_stride, pe_size, p_sync))
#define TENON_SHMEM_SET_EXCHANGES(F, S) \
    TENON_SHMEM_ON_SET(F, shmem_alltoall##S, shmem_alltoall_on_set, char[S / 8], (size_t nelems), (nelems)) \
    TENON_SHMEM_ON_SET(F, shmem_collect##S, shmem_collect_on_set, char[S / 8], (size_t nelems), (nelems)) \
    TENON_SHMEM_ON_SET(F, shmem_fcollect##S, shmem_fcollect_on_set, char[S / 8], (size_t nelems), (nelems)) \
    TENON_SHMEM_ON_SET(F, shmem_alltoalls##S, shmem_alltoalls_on_set, char[S / 8], (ptrdiff_t dst, ptrdiff_t sst, size_t nelems), (dst, sst, nelems)) \
    TENON_SHMEM_ON_SET(F, shmem_broadcast##S, shmem_broadcast_on_set, char[S / 8], (size_t nelems, int pe_root), (nelems, pe_root))

#define TENON_SHMEM_TO_ALL(F, N, T, how) \
    F(void, shmem##N##how##_to_all, shmem##how##_to_all, T, (T* dest, const T* source, int nreduce, TENON_SHMEM_SET, T* p_wrk, long* p_sync), \
      (dest, source, nreduce, pe_start, log_pe_stride, pe_size, p_wrk, p_sync))
#define TENON_SHMEM_OLD_MASK_REDUCTIONS(F, N, T) TENON_SHMEM_TO_ALL(F, N, T, _and) TENON_SHMEM_TO_ALL(F, N, T, _or) TENON_SHMEM_TO_ALL(F, N, T, _xor)
#define TENON_SHMEM_OLD_ORDER_REDUCTIONS(F, N, T) TENON_SHMEM_TO_ALL(F, N, T, _max) TENON_SHMEM_TO_ALL(F, N, T, _min)
#define TENON_SHMEM_OLD_SUM_REDUCTIONS(F, N, T) TENON_SHMEM_TO_ALL(F, N, T, _sum) TENON_SHMEM_TO_ALL(F, N, T, _prod)

/* The routines that have a generic form. `kind` is empty, or DISTINCT_ to leave out type aliases. */
#define TENON_SHMEM_GENERIC_ROUTINES(F, kind) \
    TENON_SHMEM_##kind##RMA_TYPES(TENON_SHMEM_RMA, F) \
    TENON_SHMEM_##kind##AMO_TYPES(TENON_SHMEM_AMO, F) \
    TENON_SHMEM_##kind##EXTENDED_TYPES(TENON_SHMEM_EXTENDED_AMO, F) \
    TENON_SHMEM_##kind##BITWISE_TYPES(TENON_SHMEM_BITWISE_AMO, F) \
    TENON_SHMEM_##kind##WAIT_TYPES(TENON_SHMEM_WAITS, F) \
    TENON_SHMEM_##kind##RMA_TYPES(TENON_SHMEM_COLLECTIVES, F) \
    TENON_SHMEM_##kind##MASK_TYPES(TENON_SHMEM_MASK_REDUCTIONS, F) \
    TENON_SHMEM_##kind##RMA_TYPES(TENON_SHMEM_ORDER_REDUCTIONS, F) \
    TENON_SHMEM_##kind##SUM_TYPES(TENON_SHMEM_SUM_REDUCTIONS, F) \
    TENON_SHMEM_##kind##AMO_TYPES(TENON_SHMEM_OLD_AMO, F) \
    TENON_SHMEM_##kind##EXTENDED_TYPES(TENON_SHMEM_OLD_EXTENDED_AMO, F) \
    TENON_SHMEM_OLD_INTEGERS(TENON_SHMEM_OLD_WAIT, F)

#define TENON_SHMEM_TYPED_ROUTINES(F) \
    TENON_SHMEM_GENERIC_ROUTINES(F, ) \
    TENON_SHMEM_BLOCKS(F, , mem, char, void) \
    TENON_SHMEM_SIZED_RMA(F, 8) TENON_SHMEM_SIZED_RMA(F, 16) TENON_SHMEM_SIZED_RMA(F, 32) \
    TENON_SHMEM_SIZED_RMA(F, 64) TENON_SHMEM_SIZED_RMA(F, 128) \
    TENON_SHMEM_EXCHANGES(F, , mem, char, void) \
    TENON_SHMEM_SET_EXCHANGES(F, 32) TENON_SHMEM_SET_EXCHANGES(F, 64) \
    TENON_SHMEM_OLD_INTEGERS(TENON_SHMEM_OLD_MASK_REDUCTIONS, F) \
    TENON_SHMEM_OLD_ORDERED_TYPES(TENON_SHMEM_OLD_ORDER_REDUCTIONS, F) \
    TENON_SHMEM_OLD_SUM_TYPES(TENON_SHMEM_OLD_SUM_REDUCTIONS, F)

/* Deprecated functions on `long`, whose names are also those of generic routines. */
#define TENON_SHMEM_LONG_ROUTINES(F) \
    F(void, shmem_wait_until, shmem_wait_until, long, (long* ivar, int cmp, long cmp_value), (ivar, cmp, cmp_value)) \
    TENON_SHMEM_OLD_WAIT(F, , long) \
    TENON_SHMEM_UPDATE(TENON_SHMEM_ONE, F, long, _swap, shmem_swap, long)

/* The routines that inline.h defines. */
#define TENON_SHMEM_INLINED_COPIES(F, N, S, T, P) \
    TENON_SHMEM_COPIES(TENON_SHMEM_ONE, F, N, S, T, P) TENON_SHMEM_NBI_COPIES(TENON_SHMEM_ONE, F, N, S, T, P)
#define TENON_SHMEM_INLINED_RMA(F, N, T) TENON_SHMEM_ELEMENTS(TENON_SHMEM_ONE, F, N, T) TENON_SHMEM_INLINED_COPIES(F, N, , T, T)
#define TENON_SHMEM_INLINED_AMO(F, N, T) TENON_SHMEM_SUMS(TENON_SHMEM_ONE, F, N, T)
#define TENON_SHMEM_INLINED_ROUTINES(F) \
    TENON_SHMEM_RMA_TYPES(TENON_SHMEM_INLINED_RMA, F) \
    TENON_SHMEM_AMO_TYPES(TENON_SHMEM_INLINED_AMO, F) \
    TENON_SHMEM_INLINED_COPIES(F, , mem, char, void)

/* The routines that have no element type; shmem.h adds two that fit no table. With TENON_SHMEM_AS, the second name
 * is the routine that implements the first. */
#define TENON_SHMEM_AS(F, result, name, same, parameters, arguments) F(result, name, same, void, parameters, arguments)
#define TENON_SHMEM_IS(F, result, name, parameters, arguments) F(result, name, name, void, parameters, arguments)
#define TENON_SHMEM_PLAIN_ROUTINES(F) \
    TENON_SHMEM_IS(F, void, shmem_init, (void), ()) \
    TENON_SHMEM_IS(F, int, shmem_init_thread, (int requested, int* provided), (requested, provided)) \
    TENON_SHMEM_IS(F, void, shmem_query_thread, (int* provided), (provided)) \
    TENON_SHMEM_IS(F, void, shmem_finalize, (void), ()) \
    TENON_SHMEM_IS(F, int, shmem_my_pe, (void), ()) \
    TENON_SHMEM_IS(F, int, shmem_n_pes, (void), ()) \
    TENON_SHMEM_IS(F, int, shmem_pe_accessible, (int pe), (pe)) \
    TENON_SHMEM_IS(F, int, shmem_addr_accessible, (const void* addr, int pe), (addr, pe)) \
    TENON_SHMEM_IS(F, void*, shmem_ptr, (const void* dest, int pe), (dest, pe)) \
    TENON_SHMEM_IS(F, void*, shmem_team_ptr, (shmem_team_t team, const void* dest, int pe), (team, dest, pe)) \
    TENON_SHMEM_IS(F, void, shmem_info_get_version, (int* major, int* minor), (major, minor)) \
    TENON_SHMEM_IS(F, void, shmem_info_get_name, (char* name), (name)) \
    TENON_SHMEM_IS(F, void*, shmem_malloc, (size_t size), (size)) \
    TENON_SHMEM_IS(F, void*, shmem_malloc_with_hints, (size_t size, long hints), (size, hints)) \
    TENON_SHMEM_IS(F, void*, shmem_calloc, (size_t count, size_t size), (count, size)) \
    TENON_SHMEM_IS(F, void*, shmem_align, (size_t alignment, size_t size), (alignment, size)) \
    TENON_SHMEM_IS(F, void*, shmem_realloc, (void* ptr, size_t size), (ptr, size)) \
    TENON_SHMEM_IS(F, void, shmem_free, (void* ptr), (ptr)) \
    TENON_SHMEM_IS(F, int, shmem_team_my_pe, (shmem_team_t team), (team)) \
    TENON_SHMEM_IS(F, int, shmem_team_n_pes, (shmem_team_t team), (team)) \
    TENON_SHMEM_IS(F, int, shmem_team_get_config, (shmem_team_t team, long config_mask, shmem_team_config_t* config), (team, config_mask, config)) \
    TENON_SHMEM_IS(F, int, shmem_team_translate_pe, (shmem_team_t src_team, int src_pe, shmem_team_t dest_team), (src_team, src_pe, dest_team)) \
    TENON_SHMEM_IS(F, int, shmem_team_split_strided, \
                   (shmem_team_t parent_team, int start, int stride, int size, const shmem_team_config_t* config, long config_mask, \
                    shmem_team_t* new_team), (parent_team, start, stride, size, config, config_mask, new_team)) \
    TENON_SHMEM_IS(F, int, shmem_team_split_2d, \
                   (shmem_team_t parent_team, int xrange, const shmem_team_config_t* xaxis_config, long xaxis_mask, shmem_team_t* xaxis_team, \
                    const shmem_team_config_t* yaxis_config, long yaxis_mask, shmem_team_t* yaxis_team), \
                   (parent_team, xrange, xaxis_config, xaxis_mask, xaxis_team, yaxis_config, yaxis_mask, yaxis_team)) \
    TENON_SHMEM_IS(F, void, shmem_team_destroy, (shmem_team_t team), (team)) \
    TENON_SHMEM_IS(F, int, shmem_ctx_create, (long options, shmem_ctx_t* ctx), (options, ctx)) \
    TENON_SHMEM_IS(F, int, shmem_team_create_ctx, (shmem_team_t team, long options, shmem_ctx_t* ctx), (team, options, ctx)) \
    TENON_SHMEM_IS(F, int, shmem_ctx_get_team, (shmem_ctx_t ctx, shmem_team_t* team), (ctx, team)) \
    TENON_SHMEM_IS(F, void, shmem_ctx_destroy, (shmem_ctx_t ctx), (ctx)) \
    TENON_SHMEM_IS(F, void, shmem_ctx_fence, (shmem_ctx_t ctx), (ctx)) \
    TENON_SHMEM_IS(F, void, shmem_ctx_quiet, (shmem_ctx_t ctx), (ctx)) \
    TENON_SHMEM_IS(F, void, shmem_ctx_pe_quiet, (shmem_ctx_t ctx, const int* target_pes, size_t npes), (ctx, target_pes, npes)) \
    TENON_SHMEM_AS(F, void, shmem_fence, shmem_ctx_fence, (void), ()) \
    TENON_SHMEM_AS(F, void, shmem_quiet, shmem_ctx_quiet, (void), ()) \
    TENON_SHMEM_AS(F, void, shmem_pe_quiet, shmem_ctx_pe_quiet, (const int* target_pes, size_t npes), (target_pes, npes)) \
    TENON_SHMEM_IS(F, uint64_t, shmem_signal_fetch, (const uint64_t* sig_addr), (sig_addr)) \
    TENON_SHMEM_IS(F, uint64_t, shmem_signal_wait_until, (uint64_t* sig_addr, int cmp, uint64_t cmp_value), (sig_addr, cmp, cmp_value)) \
    TENON_SHMEM_IS(F, void, shmem_set_lock, (long* lock), (lock)) \
    TENON_SHMEM_IS(F, int, shmem_test_lock, (long* lock), (lock)) \
    TENON_SHMEM_IS(F, void, shmem_clear_lock, (long* lock), (lock)) \
    TENON_SHMEM_IS(F, int, shmem_team_sync, (shmem_team_t team), (team)) \
    TENON_SHMEM_IS(F, void, shmem_barrier_all, (void), ()) \
    TENON_SHMEM_AS(F, void, shmem_sync_all, shmem_barrier_all, (void), ()) \
    TENON_SHMEM_IS(F, void, shmem_barrier, (TENON_SHMEM_SET, long* p_sync), (pe_start, log_pe_stride, pe_size, p_sync)) \
    TENON_SHMEM_AS(F, void, shmem_sync, shmem_barrier, (TENON_SHMEM_SET, long* p_sync), (pe_start, log_pe_stride, pe_size, p_sync)) \
    TENON_SHMEM_IS(F, void, start_pes, (int npes), (npes)) \
    TENON_SHMEM_AS(F, int, _my_pe, shmem_my_pe, (void), ()) \
    TENON_SHMEM_AS(F, int, _num_pes, shmem_n_pes, (void), ()) \
    TENON_SHMEM_AS(F, void*, shmalloc, shmem_malloc, (size_t size), (size)) \
    TENON_SHMEM_AS(F, void*, shmemalign, shmem_align, (size_t alignment, size_t size), (alignment, size)) \
    TENON_SHMEM_AS(F, void*, shrealloc, shmem_realloc, (void* ptr, size_t size), (ptr, size)) \
    TENON_SHMEM_AS(F, void, shfree, shmem_free, (void* ptr), (ptr))
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
