/* The generic forms of C11. Each selects by what a pointer points to, since that drops its qualifiers. */
#pragma once

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
/* clang-format off */
#define TENON_SHMEM_FIRST(first, ...) (first)
#define TENON_SHMEM_SECOND(first, second, ...) (second)
#define TENON_SHMEM_CASE(verb, N, T) , T: shmem##N##verb
#define TENON_SHMEM_CONTEXT_CASE(verb, N, T) , T: shmem_ctx##N##verb

#define TENON_SHMEM_BY_FIRST(types, verb, ...) \
    _Generic(*TENON_SHMEM_FIRST(__VA_ARGS__, 0) TENON_SHMEM_##types(TENON_SHMEM_CASE, verb))(__VA_ARGS__)
#define TENON_SHMEM_BY_SECOND(types, verb, ...) \
    _Generic(*TENON_SHMEM_SECOND(__VA_ARGS__, 0) TENON_SHMEM_##types(TENON_SHMEM_CASE, verb))(__VA_ARGS__)

#define TENON_SHMEM_IF_CONTEXT(first, with, without) _Generic(first, shmem_ctx_t: with, default: without)
#define TENON_SHMEM_ELEMENT(first, second, ...) *TENON_SHMEM_IF_CONTEXT((first), (second), (first))
#define TENON_SHMEM_BY_CONTEXT(types, verb, ...) \
    TENON_SHMEM_IF_CONTEXT(TENON_SHMEM_FIRST(__VA_ARGS__, 0), \
        _Generic(TENON_SHMEM_ELEMENT(__VA_ARGS__, 0) TENON_SHMEM_##types(TENON_SHMEM_CONTEXT_CASE, verb)), \
        _Generic(TENON_SHMEM_ELEMENT(__VA_ARGS__, 0) TENON_SHMEM_##types(TENON_SHMEM_CASE, verb)))(__VA_ARGS__)

#define shmem_sync(...) _Generic(TENON_SHMEM_FIRST(__VA_ARGS__, 0), shmem_team_t: shmem_team_sync, default: shmem_sync)(__VA_ARGS__)

#define shmem_put(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_RMA_TYPES, _put, __VA_ARGS__)
#define shmem_get(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_RMA_TYPES, _get, __VA_ARGS__)
#define shmem_p(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_RMA_TYPES, _p, __VA_ARGS__)
#define shmem_g(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_RMA_TYPES, _g, __VA_ARGS__)
#define shmem_iput(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_RMA_TYPES, _iput, __VA_ARGS__)
#define shmem_iget(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_RMA_TYPES, _iget, __VA_ARGS__)
#define shmem_put_nbi(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_RMA_TYPES, _put_nbi, __VA_ARGS__)
#define shmem_get_nbi(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_RMA_TYPES, _get_nbi, __VA_ARGS__)
#define shmem_put_signal(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_RMA_TYPES, _put_signal, __VA_ARGS__)
#define shmem_put_signal_nbi(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_RMA_TYPES, _put_signal_nbi, __VA_ARGS__)

#define shmem_atomic_add(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_AMO_TYPES, _atomic_add, __VA_ARGS__)
#define shmem_atomic_inc(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_AMO_TYPES, _atomic_inc, __VA_ARGS__)
#define shmem_atomic_fetch_add(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_AMO_TYPES, _atomic_fetch_add, __VA_ARGS__)
#define shmem_atomic_fetch_inc(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_AMO_TYPES, _atomic_fetch_inc, __VA_ARGS__)
#define shmem_atomic_compare_swap(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_AMO_TYPES, _atomic_compare_swap, __VA_ARGS__)
#define shmem_atomic_fetch_add_nbi(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_AMO_TYPES, _atomic_fetch_add_nbi, __VA_ARGS__)
#define shmem_atomic_fetch_inc_nbi(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_AMO_TYPES, _atomic_fetch_inc_nbi, __VA_ARGS__)
#define shmem_atomic_compare_swap_nbi(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_AMO_TYPES, _atomic_compare_swap_nbi, __VA_ARGS__)
#define shmem_atomic_fetch(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_EXTENDED_TYPES, _atomic_fetch, __VA_ARGS__)
#define shmem_atomic_set(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_EXTENDED_TYPES, _atomic_set, __VA_ARGS__)
#define shmem_atomic_swap(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_EXTENDED_TYPES, _atomic_swap, __VA_ARGS__)
#define shmem_atomic_fetch_nbi(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_EXTENDED_TYPES, _atomic_fetch_nbi, __VA_ARGS__)
#define shmem_atomic_swap_nbi(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_EXTENDED_TYPES, _atomic_swap_nbi, __VA_ARGS__)
#define shmem_atomic_and(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_BITWISE_TYPES, _atomic_and, __VA_ARGS__)
#define shmem_atomic_fetch_and(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_BITWISE_TYPES, _atomic_fetch_and, __VA_ARGS__)
#define shmem_atomic_fetch_and_nbi(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_BITWISE_TYPES, _atomic_fetch_and_nbi, __VA_ARGS__)
#define shmem_atomic_or(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_BITWISE_TYPES, _atomic_or, __VA_ARGS__)
#define shmem_atomic_fetch_or(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_BITWISE_TYPES, _atomic_fetch_or, __VA_ARGS__)
#define shmem_atomic_fetch_or_nbi(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_BITWISE_TYPES, _atomic_fetch_or_nbi, __VA_ARGS__)
#define shmem_atomic_xor(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_BITWISE_TYPES, _atomic_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_BITWISE_TYPES, _atomic_fetch_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor_nbi(...) TENON_SHMEM_BY_CONTEXT(DISTINCT_BITWISE_TYPES, _atomic_fetch_xor_nbi, __VA_ARGS__)

#define shmem_wait_until(...) TENON_SHMEM_BY_FIRST(DISTINCT_WAIT_TYPES, _wait_until, __VA_ARGS__)
#define shmem_wait_until_all(...) TENON_SHMEM_BY_FIRST(DISTINCT_WAIT_TYPES, _wait_until_all, __VA_ARGS__)
#define shmem_wait_until_all_vector(...) TENON_SHMEM_BY_FIRST(DISTINCT_WAIT_TYPES, _wait_until_all_vector, __VA_ARGS__)
#define shmem_wait_until_any(...) TENON_SHMEM_BY_FIRST(DISTINCT_WAIT_TYPES, _wait_until_any, __VA_ARGS__)
#define shmem_wait_until_any_vector(...) TENON_SHMEM_BY_FIRST(DISTINCT_WAIT_TYPES, _wait_until_any_vector, __VA_ARGS__)
#define shmem_wait_until_some(...) TENON_SHMEM_BY_FIRST(DISTINCT_WAIT_TYPES, _wait_until_some, __VA_ARGS__)
#define shmem_wait_until_some_vector(...) TENON_SHMEM_BY_FIRST(DISTINCT_WAIT_TYPES, _wait_until_some_vector, __VA_ARGS__)
#define shmem_test(...) TENON_SHMEM_BY_FIRST(DISTINCT_WAIT_TYPES, _test, __VA_ARGS__)
#define shmem_test_all(...) TENON_SHMEM_BY_FIRST(DISTINCT_WAIT_TYPES, _test_all, __VA_ARGS__)
#define shmem_test_all_vector(...) TENON_SHMEM_BY_FIRST(DISTINCT_WAIT_TYPES, _test_all_vector, __VA_ARGS__)
#define shmem_test_any(...) TENON_SHMEM_BY_FIRST(DISTINCT_WAIT_TYPES, _test_any, __VA_ARGS__)
#define shmem_test_any_vector(...) TENON_SHMEM_BY_FIRST(DISTINCT_WAIT_TYPES, _test_any_vector, __VA_ARGS__)
#define shmem_test_some(...) TENON_SHMEM_BY_FIRST(DISTINCT_WAIT_TYPES, _test_some, __VA_ARGS__)
#define shmem_test_some_vector(...) TENON_SHMEM_BY_FIRST(DISTINCT_WAIT_TYPES, _test_some_vector, __VA_ARGS__)

#define shmem_alltoall(...) TENON_SHMEM_BY_SECOND(DISTINCT_RMA_TYPES, _alltoall, __VA_ARGS__)
#define shmem_alltoalls(...) TENON_SHMEM_BY_SECOND(DISTINCT_RMA_TYPES, _alltoalls, __VA_ARGS__)
#define shmem_broadcast(...) TENON_SHMEM_BY_SECOND(DISTINCT_RMA_TYPES, _broadcast, __VA_ARGS__)
#define shmem_collect(...) TENON_SHMEM_BY_SECOND(DISTINCT_RMA_TYPES, _collect, __VA_ARGS__)
#define shmem_fcollect(...) TENON_SHMEM_BY_SECOND(DISTINCT_RMA_TYPES, _fcollect, __VA_ARGS__)
#define shmem_max_reduce(...) TENON_SHMEM_BY_SECOND(DISTINCT_RMA_TYPES, _max_reduce, __VA_ARGS__)
#define shmem_min_reduce(...) TENON_SHMEM_BY_SECOND(DISTINCT_RMA_TYPES, _min_reduce, __VA_ARGS__)
#define shmem_sum_reduce(...) TENON_SHMEM_BY_SECOND(DISTINCT_SUM_TYPES, _sum_reduce, __VA_ARGS__)
#define shmem_prod_reduce(...) TENON_SHMEM_BY_SECOND(DISTINCT_SUM_TYPES, _prod_reduce, __VA_ARGS__)
#define shmem_and_reduce(...) TENON_SHMEM_BY_SECOND(DISTINCT_MASK_TYPES, _and_reduce, __VA_ARGS__)
#define shmem_or_reduce(...) TENON_SHMEM_BY_SECOND(DISTINCT_MASK_TYPES, _or_reduce, __VA_ARGS__)
#define shmem_xor_reduce(...) TENON_SHMEM_BY_SECOND(DISTINCT_MASK_TYPES, _xor_reduce, __VA_ARGS__)

#define shmem_add(...) TENON_SHMEM_BY_FIRST(DISTINCT_AMO_TYPES, _add, __VA_ARGS__)
#define shmem_inc(...) TENON_SHMEM_BY_FIRST(DISTINCT_AMO_TYPES, _inc, __VA_ARGS__)
#define shmem_fadd(...) TENON_SHMEM_BY_FIRST(DISTINCT_AMO_TYPES, _fadd, __VA_ARGS__)
#define shmem_finc(...) TENON_SHMEM_BY_FIRST(DISTINCT_AMO_TYPES, _finc, __VA_ARGS__)
#define shmem_cswap(...) TENON_SHMEM_BY_FIRST(DISTINCT_AMO_TYPES, _cswap, __VA_ARGS__)
#define shmem_fetch(...) TENON_SHMEM_BY_FIRST(DISTINCT_EXTENDED_TYPES, _fetch, __VA_ARGS__)
#define shmem_set(...) TENON_SHMEM_BY_FIRST(DISTINCT_EXTENDED_TYPES, _set, __VA_ARGS__)
#define shmem_swap(...) TENON_SHMEM_BY_FIRST(DISTINCT_EXTENDED_TYPES, _swap, __VA_ARGS__)
#define shmem_wait(...) TENON_SHMEM_BY_FIRST(OLD_INTEGERS, _wait, __VA_ARGS__)
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
