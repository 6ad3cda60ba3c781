/* OpenSHMEM's lists of types. Each calls X(F, name, type) for its entries. A name begins with an underscore, so that no
   macro of the program's replaces it. Those called DISTINCT leave out the aliases, for the generic forms. */
#pragma once

/* clang-format off */
#define TENON_SHMEM_SIGNED_WORDS(X, F) X(F, _int, int) X(F, _long, long) X(F, _longlong, long long)
#define TENON_SHMEM_UNSIGNED_WORDS(X, F) X(F, _uint, unsigned) X(F, _ulong, unsigned long) X(F, _ulonglong, unsigned long long)
#define TENON_SHMEM_REAL_WORDS(X, F) X(F, _float, float) X(F, _double, double)
#define TENON_SHMEM_COMPLEX_TYPES(X, F) X(F, _complexf, tenon_shmem_complexf) X(F, _complexd, tenon_shmem_complexd)

#define TENON_SHMEM_DISTINCT_AMO_TYPES(X, F) TENON_SHMEM_SIGNED_WORDS(X, F) TENON_SHMEM_UNSIGNED_WORDS(X, F)
#define TENON_SHMEM_AMO_ALIASES(X, F) \
    X(F, _int32, int32_t) X(F, _int64, int64_t) X(F, _uint32, uint32_t) X(F, _uint64, uint64_t) \
    X(F, _size, size_t) X(F, _ptrdiff, ptrdiff_t)
#define TENON_SHMEM_AMO_TYPES(X, F) TENON_SHMEM_DISTINCT_AMO_TYPES(X, F) TENON_SHMEM_AMO_ALIASES(X, F)

#define TENON_SHMEM_DISTINCT_EXTENDED_TYPES(X, F) TENON_SHMEM_DISTINCT_AMO_TYPES(X, F) TENON_SHMEM_REAL_WORDS(X, F)
#define TENON_SHMEM_EXTENDED_TYPES(X, F) TENON_SHMEM_AMO_TYPES(X, F) TENON_SHMEM_REAL_WORDS(X, F)

#define TENON_SHMEM_DISTINCT_BITWISE_TYPES(X, F) TENON_SHMEM_UNSIGNED_WORDS(X, F) X(F, _int32, int32_t) X(F, _int64, int64_t)
#define TENON_SHMEM_BITWISE_TYPES(X, F) TENON_SHMEM_DISTINCT_BITWISE_TYPES(X, F) X(F, _uint32, uint32_t) X(F, _uint64, uint64_t)

#define TENON_SHMEM_DISTINCT_WAIT_TYPES(X, F) TENON_SHMEM_DISTINCT_AMO_TYPES(X, F) X(F, _short, short) X(F, _ushort, unsigned short)
#define TENON_SHMEM_WAIT_TYPES(X, F) TENON_SHMEM_DISTINCT_WAIT_TYPES(X, F) TENON_SHMEM_AMO_ALIASES(X, F)

#define TENON_SHMEM_DISTINCT_RMA_TYPES(X, F) \
    TENON_SHMEM_DISTINCT_WAIT_TYPES(X, F) TENON_SHMEM_REAL_WORDS(X, F) \
    X(F, _longdouble, long double) X(F, _char, char) X(F, _schar, signed char) X(F, _uchar, unsigned char)
#define TENON_SHMEM_RMA_TYPES(X, F) \
    TENON_SHMEM_DISTINCT_RMA_TYPES(X, F) TENON_SHMEM_AMO_ALIASES(X, F) \
    X(F, _int8, int8_t) X(F, _int16, int16_t) X(F, _uint8, uint8_t) X(F, _uint16, uint16_t)

#define TENON_SHMEM_DISTINCT_SUM_TYPES(X, F) TENON_SHMEM_DISTINCT_RMA_TYPES(X, F) TENON_SHMEM_COMPLEX_TYPES(X, F)
#define TENON_SHMEM_SUM_TYPES(X, F) TENON_SHMEM_RMA_TYPES(X, F) TENON_SHMEM_COMPLEX_TYPES(X, F)

#define TENON_SHMEM_DISTINCT_MASK_TYPES(X, F) \
    TENON_SHMEM_DISTINCT_BITWISE_TYPES(X, F) \
    X(F, _uchar, unsigned char) X(F, _ushort, unsigned short) X(F, _int8, int8_t) X(F, _int16, int16_t)
#define TENON_SHMEM_MASK_TYPES(X, F) \
    TENON_SHMEM_DISTINCT_MASK_TYPES(X, F) \
    X(F, _uint8, uint8_t) X(F, _uint16, uint16_t) X(F, _uint32, uint32_t) X(F, _uint64, uint64_t) X(F, _size, size_t)

/* For the deprecated routines. */
#define TENON_SHMEM_OLD_INTEGERS(X, F) TENON_SHMEM_SIGNED_WORDS(X, F) X(F, _short, short)
#define TENON_SHMEM_OLD_ORDERED_TYPES(X, F) TENON_SHMEM_OLD_INTEGERS(X, F) TENON_SHMEM_REAL_WORDS(X, F) X(F, _longdouble, long double)
#define TENON_SHMEM_OLD_SUM_TYPES(X, F) TENON_SHMEM_OLD_ORDERED_TYPES(X, F) TENON_SHMEM_COMPLEX_TYPES(X, F)
/* clang-format on */
