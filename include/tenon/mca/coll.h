/* The coll framework decides how a collective moves its data. Like a barrier, a collective is a state machine that
 * never waits for a peer. The host calls the entries of one object from one thread at a time, and not always the
 * same one, and starts a team's calls one after another, in one order on all ranks. Different components may serve
 * successive calls, and a faster rank may be any number of calls ahead. Other teams' objects may be pending or running
 * in other threads meanwhile. */
#ifndef TENON_MCA_COLL_H
#define TENON_MCA_COLL_H

#include <tenon/mca/component.h>
#include <tenon/mca/team.h>

#define TENON_COLL_MAJOR 1
#define TENON_COLL_MINOR 0
#define TENON_COLL_HEADER {sizeof(tenon_coll_table), TENON_COLL_MAJOR, TENON_COLL_MINOR}

/* A block is `size` bytes, and P is the number of ranks. A buffer that a rank has no use for may be
 * NULL there, and must not be touched if it is not. The two are apart, or overlap exactly as the last column says; each
 * rank decides that for itself. In a broadcast, `input` equals `output` on every rank. Whatever part of the input is
 * not also output is constant, and nothing beyond the input's last block may be read.
 *
 *                                      input         output          in place */
enum {
    TENON_COLL_BROADCAST = 0,       /*   1, at root    1               always */
    TENON_COLL_REDUCE = 1,          /*   1             1, at root      the same */
    TENON_COLL_ALLREDUCE = 2,       /*   1             1               the same */
    TENON_COLL_REDUCE_SCATTER = 3,  /*   P             1               output is the rank's own block */
    TENON_COLL_GATHER = 4,          /*   1             P, at root      input is the rank's own block */
    TENON_COLL_SCATTER = 5,         /*   P, at root    1               output is the rank's own block */
    TENON_COLL_ALLGATHER = 6,       /*   1             P               input is the rank's own block */
    TENON_COLL_ALLGATHERV = 7,      /*   1             output_offsets  input is the rank's own block */
    TENON_COLL_ALLTOALL = 8,        /*   P             P               never */
    TENON_COLL_ALLTOALLV = 9,       /*   input_offsets output_offsets  never */
    TENON_COLL_INCLUSIVE_SCAN = 10, /*  1             1               the same */
    TENON_COLL_EXCLUSIVE_SCAN = 11  /*  1             1, not at 0     the same */
};

enum {
    TENON_ELEMENT_OPAQUE = 0,
    TENON_ELEMENT_FLOATING_POINT = 1,
    TENON_ELEMENT_SIGNED = 2,
    TENON_ELEMENT_UNSIGNED = 3,
    TENON_ELEMENT_COMPLEX = 4,
    TENON_ELEMENT_BOOLEAN = 5,
    TENON_ELEMENT_FLOAT16 = 6, /* IEEE 754's binary16 */
    TENON_ELEMENT_BFLOAT16 = 7 /* the upper half of a float */
};

enum {
    TENON_REDUCTION_OPAQUE = 0,
    TENON_REDUCTION_SUM = 1,
    TENON_REDUCTION_PRODUCT = 2,
    TENON_REDUCTION_MIN = 3,
    TENON_REDUCTION_MAX = 4,
    TENON_REDUCTION_BIT_AND = 5,
    TENON_REDUCTION_BIT_OR = 6,
    TENON_REDUCTION_BIT_XOR = 7
};

/* The arguments of one collective call. The struct and all that it points to are valid until the call is complete. A
 * composite (see team.h) may copy it for a child. */
typedef struct tenon_coll_call tenon_coll_call;
struct tenon_coll_call {
    uint32_t operation;
    int32_t root;

    /* Equal on two ranks when they have made the same call. A component that takes data from a peer other than by a
     * transfer must first compare the peer's signature with its own, and stay pending if they differ: the host then
     * finds and reports the disagreement. */
    uint64_t signature;

    const void* input;
    void* output;
    size_t size;         /* whole elements, and not 0; unused where there are offsets */
    size_t element_size; /* elements are aligned to at most 64 bytes */

    /* P + 1 rising offsets in bytes: block j lies from entry j to entry j + 1, and may be empty.
     * In an alltoallv a pair of ranks may disagree on a size, which must end in TENON_MISUSE on some rank. The team's
     * transfers detect that if each block is one transfer, an empty block too. The host has compared the sizes of the
     * block that a rank sends to itself. */
    const size_t* input_offsets;
    const size_t* output_offsets;

    /* NULL except in reductions and scans. Computes result[i] = left[i] OP right[i], over `size` bytes of whole,
     * aligned elements. `result` is `left`, `right` or a buffer that overlaps neither. OP is associative, and except
     * in a scan also commutative; a scan keeps lower ranks on the left. All ranks of an allreduce must end with the
     * same bits, so all ranks that compute an element combine its operands in the same order. Returns TENON_OK or
     * TENON_ERROR, which the component passes on. */
    tenon_status (*combine)(void* reducer, void* result, const void* left, const void* right, size_t size);
    void* reducer;

    /* The element type and the operation that `combine` implements, for a network card that does the reduction
     * itself. Both are equal on all ranks. Where either is opaque, or unknown to the component, the component must
     * call `combine`. A floating-point MIN or MAX is the minimum or maximum of IEEE 754-2019: a NaN if either value
     * is one, and -0 below +0. */
    uint32_t element_kind;
    uint32_t reduction;

    uint64_t reserved[2]; /* 0, until a later minor gives it a meaning */
};

typedef struct tenon_coll_table {
    tenon_table_header header; /* TENON_COLL_HEADER */

    /* Required. These three are as in barrier.h. The host serves a team of one rank by itself. */
    tenon_status (*query)(const tenon_host* host, const tenon_team_shape* shape, tenon_team_offer* offer);
    tenon_status (*create)(const tenon_host* host, const tenon_team* team, void** coll);
    void (*destroy)(void* coll);

    /* Required. Begins a call; the previous one is complete on this rank. Returns as `test` does. */
    tenon_status (*start)(void* coll, const tenon_coll_call* call);

    /* Required. Advances the call as far as it can. Returns TENON_OK once this rank's output is written, no peer
     * will touch its buffers and it has nothing more to send them; TENON_PENDING until then; or an error, which the
     * host passes on to all ranks. */
    tenon_status (*test)(void* coll);

    /* Optional, as in barrier.h. */
    void (*cancel)(void* coll);
    tenon_status (*wait)(void* coll);

    /* Optional. The priority for one operation on blocks of up to `size` bytes, or -1 if the component does not do
     * that. The host asks about sizes that are powers of two, or 0 for operations with unequal counts, and only for
     * shapes that `query` has accepted. Like the offer, the result may depend only on `shape` and on uniform
     * parameters, besides these arguments. Absent: the offer's priority, for all operations of this version. */
    int32_t (*priority_for)(const tenon_host* host, const tenon_team_shape* shape, uint32_t operation, size_t size);
} tenon_coll_table;

#endif
