/* Times each collective at each size, through Tenon and through the MPI in turns, and prints the speed-ups.
 *
 *     mpicc -O2 mpi_sweep.c -o mpi_sweep
 *     mpirun -n 8 tenon mpi --mca barrier ^native --mca coll ^native --mca mpi_team_calls 1000000000 ./mpi_sweep
 * [NAME...]
 *
 * With those settings Tenon takes every call on MPI_COMM_WORLD, and none on a duplicate of it. A size is that of one
 * rank's block. As in a real program, each call's input is written before it, and its output is read after it. */
#include <mpi.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { rounds = 9, doubles_per_line = 8, largest_buffer = 32 << 20 };
static const double batch_seconds = 0.002;
static const int sizes[] = {8, 64, 512, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20};

enum collective {
    barrier,
    broadcast,
    reduce,
    allreduce,
    gather,
    scatter,
    allgather,
    alltoall,
    reduce_scatter,
    scan,
    exscan,
    gatherv,
    scatterv,
    allgatherv,
    alltoallv,
    uneven_reduce_scatter,
    strided_broadcast,
    strided_alltoall,
    collective_count
};
static const char* const names[] = {"barrier",
                                    "broadcast",
                                    "reduce",
                                    "allreduce",
                                    "gather",
                                    "scatter",
                                    "allgather",
                                    "alltoall",
                                    "reduce_scatter",
                                    "scan",
                                    "exscan",
                                    "gatherv",
                                    "scatterv",
                                    "allgatherv",
                                    "alltoallv",
                                    "uneven_reduce_scatter",
                                    "strided_broadcast",
                                    "strided_alltoall"};

static int rank, ranks;
static double *in, *out;
static int *counts, *offsets;
static MPI_Datatype strided; /* one block, in rows of up to 64 doubles with a gap after each */
static volatile double sink;

static void make_call(enum collective which, int n, MPI_Comm comm) {
    MPI_Datatype type = MPI_DOUBLE;
    switch (which) {
        case barrier: MPI_Barrier(comm); break;
        case broadcast: MPI_Bcast(rank == 0 ? in : out, n, type, 0, comm); break;
        case reduce: MPI_Reduce(in, out, n, type, MPI_SUM, 0, comm); break;
        case allreduce: MPI_Allreduce(in, out, n, type, MPI_SUM, comm); break;
        case gather: MPI_Gather(in, n, type, out, n, type, 0, comm); break;
        case scatter: MPI_Scatter(in, n, type, out, n, type, 0, comm); break;
        case allgather: MPI_Allgather(in, n, type, out, n, type, comm); break;
        case alltoall: MPI_Alltoall(in, n, type, out, n, type, comm); break;
        case reduce_scatter: MPI_Reduce_scatter_block(in, out, n, type, MPI_SUM, comm); break;
        case scan: MPI_Scan(in, out, n, type, MPI_SUM, comm); break;
        case exscan: MPI_Exscan(in, out, n, type, MPI_SUM, comm); break;
        case gatherv: MPI_Gatherv(in, n, type, out, counts, offsets, type, 0, comm); break;
        case scatterv: MPI_Scatterv(in, counts, offsets, type, out, n, type, 0, comm); break;
        case allgatherv: MPI_Allgatherv(in, n, type, out, counts, offsets, type, comm); break;
        case alltoallv: MPI_Alltoallv(in, counts, offsets, type, out, counts, offsets, type, comm); break;
        case uneven_reduce_scatter: MPI_Reduce_scatter(in, out, counts, type, MPI_SUM, comm); break;
        case strided_broadcast: MPI_Bcast(rank == 0 ? in : out, 1, strided, 0, comm); break;
        default: MPI_Alltoall(in, 1, strided, out, 1, strided, comm);
    }
}

static int input_blocks(enum collective which) {
    switch (which) {
        case barrier: return 0;
        case broadcast:
        case strided_broadcast: return rank == 0;
        case scatter:
        case scatterv: return rank == 0 ? ranks : 0;
        case alltoall:
        case alltoallv:
        case strided_alltoall:
        case uneven_reduce_scatter:
        case reduce_scatter: return ranks;
        default: return 1;
    }
}

static int output_blocks(enum collective which) {
    switch (which) {
        case barrier: return 0;
        case broadcast:
        case strided_broadcast:
        case exscan: return rank != 0;
        case reduce: return rank == 0;
        case gather:
        case gatherv: return rank == 0 ? ranks : 0;
        case allgather:
        case allgatherv:
        case alltoall:
        case strided_alltoall:
        case alltoallv: return ranks;
        default: return 1;
    }
}

/* Returns the slowest rank's time. */
static double time_batch(enum collective which, int n, long repeats, MPI_Comm comm) {
    const int written = n * input_blocks(which);
    const int read = n * output_blocks(which);
    double sum = 0;
    MPI_Barrier(comm);
    double seconds = -MPI_Wtime();
    for (long repeat = 0; repeat < repeats; ++repeat) {
        for (int at = 0; at < written; at += doubles_per_line) in[at] = (double)repeat;
        make_call(which, n, comm);
        for (int at = 0; at < read; at += doubles_per_line) sum += out[at];
    }
    seconds += MPI_Wtime();
    sink = sum;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, comm);
    return seconds;
}

static int ascending(const void* left, const void* right) {
    const double difference = *(const double*)left - *(const double*)right;
    return (difference > 0) - (difference < 0);
}

/* The median, over the rounds, of the MPI's time divided by Tenon's. */
static double speed_up(enum collective which, int n, MPI_Comm without_tenon) {
    for (int peer = 0; peer < ranks; ++peer) {
        counts[peer] = n;
        offsets[peer] = n * peer;
    }
    counts[0] -= which == uneven_reduce_scatter;
    const int row = n < 128 ? (n + 1) / 2 : 64;
    MPI_Type_vector(n / row, row, row + 1, MPI_DOUBLE, &strided);
    MPI_Type_commit(&strided);

    time_batch(which, n, 2, MPI_COMM_WORLD);
    time_batch(which, n, 2, without_tenon);
    long repeats = 2;
    while (time_batch(which, n, repeats, without_tenon) < batch_seconds) repeats *= 2;
    double ratios[rounds];
    for (int round = 0; round < rounds; ++round) {
        ratios[round] = time_batch(which, n, repeats, without_tenon);
        ratios[round] /= time_batch(which, n, repeats, MPI_COMM_WORLD);
    }
    MPI_Type_free(&strided);
    qsort(ratios, rounds, sizeof *ratios, ascending);
    return ratios[rounds / 2];
}

static void print_row(enum collective which, MPI_Comm without_tenon) {
    if (rank == 0) printf("%-22s", names[which]);
    for (size_t size = 0; size < (which == barrier ? 1 : sizeof sizes / sizeof *sizes); ++size) {
        if (sizes[size] > largest_buffer / ranks) break;
        const double ratio = speed_up(which, sizes[size] / (int)sizeof(double), without_tenon);
        if (rank == 0) printf("%8.2f", ratio);
    }
    if (rank == 0) puts("");
    (void)fflush(stdout);
}

/* Returns `collective_count` for any other word. */
static enum collective collective_named(const char* name) {
    enum collective which = barrier;
    while (which < collective_count && strcmp(name, names[which]) != 0) ++which;
    return which;
}

int main(int argc, char** argv) {
    for (int word = 1; word < argc; ++word) {
        if (collective_named(argv[word]) < collective_count) continue;
        (void)fprintf(stderr, "mpi_sweep: '%s' is no collective. Name none to see them all.\n", argv[word]);
        return 2;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm without_tenon = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &without_tenon);
    in = calloc(2, largest_buffer);
    out = calloc(2, largest_buffer);
    counts = calloc((size_t)ranks, sizeof *counts);
    offsets = calloc((size_t)ranks, sizeof *offsets);
    if (in == NULL || out == NULL || counts == NULL || offsets == NULL) MPI_Abort(MPI_COMM_WORLD, 1);

    if (rank == 0) {
        printf("%-22s", "bytes");
        for (size_t size = 0; size < sizeof sizes / sizeof *sizes; ++size) printf("%8d", sizes[size]);
        puts("");
    }
    for (int word = 1; word < argc; ++word) print_row(collective_named(argv[word]), without_tenon);
    for (enum collective which = barrier; argc == 1 && which < collective_count; ++which)
        print_row(which, without_tenon);

    MPI_Comm_free(&without_tenon);
    MPI_Finalize();
    return 0;
}
