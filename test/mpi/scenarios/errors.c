/* Programs that are wrong. */
#include "scenario.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): MPI_IN_PLACE */

static int calls_on_world, calls_on_self, calls_on_others;

static void count_call(MPI_Comm* comm, int* code, ...) { /* NOLINT(readability-non-const-parameter) */
    (void)code;
    if (*comm == MPI_COMM_WORLD) {
        ++calls_on_world;
    } else {
        ++*(*comm == MPI_COMM_SELF ? &calls_on_self : &calls_on_others);
    }
}

static void count_errors(void) {
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_create_errhandler(count_call, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Errhandler_free(&handler);
}

struct arguments {
    void *in, *out;
    int count, root;
    MPI_Datatype type;
    MPI_Op op;
    MPI_Comm comm;
};

enum collective {
    bcast,
    gather,
    scatter,
    reduce,
    allreduce,
    reduce_scatter,
    scan,
    exscan,
    allgather,
    allgatherv,
    alltoall,
    alltoallv,
    barrier
};

static const char* const collective_names[] = {"bcast",          "gather",    "scatter", "reduce",    "allreduce",
                                               "reduce_scatter", "scan",      "exscan",  "allgather", "allgatherv",
                                               "alltoall",       "alltoallv", "barrier"};

/* On two ranks. */
static int call(enum collective collective, struct arguments a) {
    const int counts[] = {a.count, a.count};
    const int places[] = {0, 2};
    switch (collective) {
        case bcast: return MPI_Bcast(a.out, a.count, a.type, a.root, a.comm);
        case gather: return MPI_Gather(a.in, a.count, a.type, a.out, a.count, a.type, a.root, a.comm);
        case scatter: return MPI_Scatter(a.in, a.count, a.type, a.out, a.count, a.type, a.root, a.comm);
        case reduce: return MPI_Reduce(a.in, a.out, a.count, a.type, a.op, a.root, a.comm);
        case allreduce: return MPI_Allreduce(a.in, a.out, a.count, a.type, a.op, a.comm);
        case reduce_scatter: return MPI_Reduce_scatter(a.in, a.out, counts, a.type, a.op, a.comm);
        case scan: return MPI_Scan(a.in, a.out, a.count, a.type, a.op, a.comm);
        case exscan: return MPI_Exscan(a.in, a.out, a.count, a.type, a.op, a.comm);
        case allgather: return MPI_Allgather(a.in, a.count, a.type, a.out, a.count, a.type, a.comm);
        case allgatherv: return MPI_Allgatherv(a.in, a.count, a.type, a.out, counts, places, a.type, a.comm);
        case alltoall: return MPI_Alltoall(a.in, a.count, a.type, a.out, a.count, a.type, a.comm);
        case alltoallv: return MPI_Alltoallv(a.in, counts, places, a.type, a.out, counts, places, a.type, a.comm);
        default: return MPI_Barrier(a.comm);
    }
}

enum fault {
    negative_count,
    negative_root,
    root_too_large,
    null_type,
    uncommitted_type,
    null_op,
    ill_fitting_op,
    null_communicator,
    misplaced_in_place, /* this one and the rest are wrong at the root, and not always elsewhere */
    aliased_buffers,
    null_input,
    null_output
};

static const char* const fault_names[] = {"a negative count",  "a negative root",     "too large a root",
                                          "a null type",       "an uncommitted type", "a null op",
                                          "an ill-fitting op", "a null communicator", "a misplaced MPI_IN_PLACE",
                                          "aliased buffers",   "a null input",        "a null output"};

/* Whether the call has such an argument, and this MPI checks it. */
static bool is_detected(enum fault fault, enum collective collective) {
#ifdef OPEN_MPI
    if (fault >= null_input) return false;
    if (fault == aliased_buffers) return collective == reduce || collective == allreduce;
    if (fault == misplaced_in_place && collective == exscan) return false;
    if (fault == uncommitted_type && collective == scatter) return false;
    if (fault == null_communicator && collective == allgather) return false;
#else
    if (fault == negative_count && collective >= reduce && collective <= exscan) return collective == reduce_scatter;
    if (fault == misplaced_in_place && collective == bcast) return false;
#endif
    if (collective == barrier) return fault == null_communicator;
    if (fault == negative_root || fault == root_too_large) return collective <= reduce;
    if (fault == null_op || fault == ill_fitting_op) return collective >= reduce && collective <= exscan;
    return collective != bcast || (fault != aliased_buffers && fault != null_input);
}

static struct arguments with_fault(struct arguments a, enum fault fault, enum collective collective,
                                   MPI_Datatype uncommitted) {
    switch (fault) {
        case negative_count: a.count = -1; break;
        case negative_root: a.root = -9; break;
        case root_too_large: a.root = size; break;
        case null_type: a.type = MPI_DATATYPE_NULL; break;
        case uncommitted_type: a.type = uncommitted; break;
        case null_op: a.op = MPI_OP_NULL; break;
        case ill_fitting_op: a.op = MPI_BXOR; break;
        case null_communicator: a.comm = MPI_COMM_NULL; break;
        case misplaced_in_place: *(collective == scatter ? &a.in : &a.out) = MPI_IN_PLACE; break;
        case aliased_buffers: a.in = a.out; break;
        case null_input: a.in = NULL; break;
        case null_output: a.out = NULL; break;
    }
    return a;
}

/* Each fault is made by both ranks, and then by the root alone. Each time a right call follows. */
static void make_fault(enum fault fault, enum collective collective, MPI_Comm comm, MPI_Datatype uncommitted) {
    /* MPICH detects aliased buffers only if the rank's own block is the first, and rank 0 has no output in an exscan.
     */
    const int root = collective == exscan ? 1 : 0;
    for (int is_alone = fault >= misplaced_in_place; is_alone < 2; ++is_alone) {
        double in[4] = {rank + 1, fault, collective, 4};
        double out[4] = {-rank, -2, -3, -4};
        const struct arguments right = {in, out, 2, root, MPI_DOUBLE, MPI_SUM, comm};
        calls_on_world = calls_on_self = calls_on_others = 0;
        int error_class = MPI_SUCCESS;
        if (rank == root || !is_alone) {
            say("%s with %s%s", collective_names[collective], fault_names[fault], is_alone ? ", alone" : "");
            MPI_Error_class(call(collective, with_fault(right, fault, collective, uncommitted)), &error_class);
            EXPECT(error_class != MPI_SUCCESS);
        }
        EXPECT(call(collective, right) == MPI_SUCCESS);
        say("  class %d; handlers: %d on the world, %d on self, %d on others; then %g %g %g %g", error_class,
            calls_on_world, calls_on_self, calls_on_others, out[0], out[1], out[2], out[3]);
    }
}

/* Says what each wrong call returns, and which handlers it calls. */
void wrong_arguments(void) {
    start();
    count_errors();
    if (MPI_Bcast(&(int){0}, 1, MPI_INT, 1, MPI_COMM_SELF) == MPI_SUCCESS) {
        say("checks no arguments");
        return;
    }
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Barrier(comm);
    MPI_Datatype uncommitted = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(1, MPI_DOUBLE, &uncommitted);
    for (int fault = 0; fault < LENGTH(fault_names); ++fault) {
        for (int collective = 0; collective < LENGTH(collective_names); ++collective) {
            if (is_detected(fault, collective)) make_fault(fault, collective, comm, uncommitted);
        }
    }
    MPI_Type_free(&uncommitted);
    MPI_Comm_free(&comm);
}

/* The argument has `count`, `call` or `ahead` for how the two ranks disagree, and may have `fatal`. */
void disagree(void) {
    start();
    if (!strstr(argument, "fatal")) count_errors();
    check_sums(MPI_COMM_WORLD, 3);
    int in[2] = {0};
    int out[2] = {0};
    if (strstr(argument, "ahead") && rank == 0) {
        MPI_Bcast(in, 1, MPI_INT, 0, MPI_COMM_WORLD);
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return;
    }
    const int code = strstr(argument, "call") && rank == 0
                         ? MPI_Barrier(MPI_COMM_WORLD)
                         : MPI_Allreduce(in, out, 1 + rank, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    say("the call returned");
    EXPECT(code != MPI_SUCCESS);
    EXPECT(calls_on_world == 1);
    if (strstr(argument, "ahead")) {
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    } else {
        check_sums(MPI_COMM_WORLD, 10);
    }
}

/* NOLINTEND(performance-no-int-to-ptr) */
