// Earlier versions of the standard, and Open MPI, take volatile variables and std::complex, which C++ does not convert.
#pragma once

// NOLINTBEGIN(bugprone-macro-parentheses)
// clang-format off
#define TENON_SHMEM_VOLATILE_WAITS(F, N, V) \
    static inline void shmem##N##_wait(volatile V* ivar, V cmp_value) { shmem##N##_wait(const_cast<V*>(ivar), cmp_value); } \
    static inline void shmem_wait(volatile V* ivar, V cmp_value) { shmem##N##_wait(ivar, cmp_value); } \
    static inline void shmem##N##_wait_until(volatile V* ivar, int cmp, V cmp_value) { shmem##N##_wait_until(const_cast<V*>(ivar), cmp, cmp_value); } \
    static inline void shmem_wait_until(volatile V* ivar, int cmp, V cmp_value) { shmem##N##_wait_until(ivar, cmp, cmp_value); } \
    static inline int shmem##N##_test(volatile V* ivar, int cmp, V cmp_value) { return shmem##N##_test(const_cast<V*>(ivar), cmp, cmp_value); }
TENON_SHMEM_OLD_INTEGERS(TENON_SHMEM_VOLATILE_WAITS, )

static inline void shmem_set_lock(volatile long* lock) { shmem_set_lock(const_cast<long*>(lock)); }
static inline int shmem_test_lock(volatile long* lock) { return shmem_test_lock(const_cast<long*>(lock)); }
static inline void shmem_clear_lock(volatile long* lock) { shmem_clear_lock(const_cast<long*>(lock)); }

#define TENON_SHMEM_STD_COMPLEX(name, T, Real) \
    template <template <class> class Complex> \
    void name(Complex<Real>* dest, const Complex<Real>* source, int nreduce, TENON_SHMEM_SET, Complex<Real>* p_wrk, long* p_sync) { \
        name(reinterpret_cast<T*>(dest), reinterpret_cast<const T*>(source), nreduce, pe_start, log_pe_stride, pe_size, \
             reinterpret_cast<T*>(p_wrk), p_sync); \
    }
TENON_SHMEM_STD_COMPLEX(shmem_complexf_sum_to_all, tenon_shmem_complexf, float)
TENON_SHMEM_STD_COMPLEX(shmem_complexf_prod_to_all, tenon_shmem_complexf, float)
TENON_SHMEM_STD_COMPLEX(shmem_complexd_sum_to_all, tenon_shmem_complexd, double)
TENON_SHMEM_STD_COMPLEX(shmem_complexd_prod_to_all, tenon_shmem_complexd, double)
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)
