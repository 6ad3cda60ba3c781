/* Plain calls, and their results. */
#include "scenario.h"

#include <inttypes.h>
#include <limits.h>

/* 100 allreduces of 4 bytes, and 40 of 4 KiB. */
void sums(void) {
    start();
    check_sums(MPI_COMM_WORLD, 100);
    for (int call = 0; call < 40; ++call) {
        int values[1024];
        for (int i = 0; i < LENGTH(values); ++i) values[i] = i + rank;
        int results[LENGTH(values)];
        MPI_Allreduce(values, results, LENGTH(values), MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        for (int i = 0; i < LENGTH(values); ++i) EXPECT(results[i] == size * i + size * (size - 1) / 2);
    }
}

/* Says a hash of sums whose rounding depends on their order. */
void inexact_sums(void) {
    static const int counts[] = {1, 6, 200, 1000, 5000, 100000};
    start();
    for (int call = 0; call < 4 * LENGTH(counts); ++call) {
        const int count = counts[call % LENGTH(counts)];
        double* values = zeroed(2 * sizeof(double) * (size_t)count);
        for (int i = 0; i < count; ++i) values[i] = ((i + rank) % 2 ? 1e9 : -3.0) / (7 + call + i + 13 * rank);
        MPI_Allreduce(values, values + count, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        uint64_t hash = 0;
        for (int i = 0; i < count; ++i) {
            uint64_t bits = 0;
            memcpy(&bits, &values[count + i], sizeof bits);
            hash = (hash ^ bits) * 0x100000001b3U;
        }
        say("%d: %016" PRIx64, count, hash);
        free(values);
    }
}

#define EXPECT_EXTREMES(c_type, mpi_type, least, most)                       \
    do {                                                                     \
        const c_type mine = rank == 0 ? (most) : (least);                    \
        c_type result = 0;                                                   \
        MPI_Allreduce(&mine, &result, 1, mpi_type, MPI_MAX, MPI_COMM_WORLD); \
        EXPECT(result == (most));                                            \
        MPI_Allreduce(&mine, &result, 1, mpi_type, MPI_MIN, MPI_COMM_WORLD); \
        EXPECT(result == (least));                                           \
    } while (0)

/* What the seeded test leaves out where an MPI is itself wrong: see has_wrong_order there. */
void extremes(void) {
    start();
    EXPECT_EXTREMES(unsigned char, MPI_UNSIGNED_CHAR, 1, UCHAR_MAX);
    EXPECT_EXTREMES(unsigned short, MPI_UNSIGNED_SHORT, 1, USHRT_MAX);
    EXPECT_EXTREMES(unsigned, MPI_UNSIGNED, 1, UINT_MAX);
    EXPECT_EXTREMES(unsigned long, MPI_UNSIGNED_LONG, 1, ULONG_MAX);
    EXPECT_EXTREMES(unsigned long long, MPI_UNSIGNED_LONG_LONG, 1, ULLONG_MAX);
    EXPECT_EXTREMES(uint8_t, MPI_UINT8_T, 1, UINT8_MAX);
    EXPECT_EXTREMES(uint16_t, MPI_UINT16_T, 1, UINT16_MAX);
    EXPECT_EXTREMES(uint32_t, MPI_UINT32_T, 1, UINT32_MAX);
    EXPECT_EXTREMES(uint64_t, MPI_UINT64_T, 1, UINT64_MAX);
    EXPECT_EXTREMES(MPI_Offset, MPI_OFFSET, -1, 1);
}

/* Equal arguments that mean something else each time. Rank 0 keeps its buffers while rank 1 changes its own, for longer
 * than the interval between guarded calls. */
void repeated_calls(void) {
    start();
    int values[64];
    for (int call = 0; call < 3000; ++call) {
        int* const own = values + (rank == 0 ? 0 : call % 61);
        own[0] = call + rank;
        MPI_Allreduce(own, own + 1, 1, MPI_INT, call % 7 == 0 ? MPI_MIN : MPI_SUM, MPI_COMM_WORLD);
        EXPECT(own[1] == (call % 7 == 0 ? call : 2 * call + 1));
    }
    for (int call = 0; call < 40; ++call) { /* the MPI gives each new type the handle of the last */
        const int length = 1 + call % 4;
        MPI_Datatype type = MPI_DATATYPE_NULL;
        MPI_Type_contiguous(length, MPI_INT, &type);
        MPI_Type_commit(&type);
        for (int i = 0; i < 5; ++i) values[i] = rank == 0 ? call : -1;
        MPI_Bcast(values, 1, type, 0, MPI_COMM_WORLD);
        for (int i = 0; i < 5; ++i) EXPECT(values[i] == (rank == 0 || i < length ? call : -1));
        MPI_Type_free(&type);
    }
}

/* MPICH does not look at the type of an empty block. */
void unused_types(void) {
    start();
    MPI_Datatype types[2] = {MPI_INT, MPI_INT};
    if (rank == 0) MPI_Type_contiguous(2, MPI_INT, &types[0]); /* it is not committed */
    const int counts[2] = {rank == 1, rank == 0};
    const int places[2] = {0};
    int received = -1;
    MPI_Alltoallw(&rank, counts, places, types, &received, counts, places, types, MPI_COMM_WORLD);
    EXPECT(received == 1 - rank);
    if (rank == 0) MPI_Type_free(&types[0]);
}

/* Rank 0 of a job whose rank 1 is in the subroutine beside_c of collectives.F90. */
void beside_fortran(void) {
    start();
    MPI_Fint number = 7;
    MPI_Bcast(&number, 1, MPI_INTEGER, 0, MPI_COMM_WORLD);
    double sum = 0.5;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD); /* NOLINT(*-int-to-ptr) */
    EXPECT(sum == 7.5);
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Barrier(copy);
    MPI_Fint all[2] = {0};
    MPI_Allgather(&number, 1, MPI_INTEGER, all, 1, MPI_INTEGER, copy);
    EXPECT(all[0] == 7 && all[1] == 8);
    MPI_Comm_free(&copy);
}
