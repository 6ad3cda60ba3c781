/* The pacer framework decides which bytes of which named collective go next. A pacer is only the
 * policy: it lives on rank 0 of its team, and the host tells the other ranks, and moves the data
 * through coll components. The host calls the entries of one object from one thread at a time, and
 * not always the same one. None may wait. */
#ifndef TENON_MCA_PACER_H
#define TENON_MCA_PACER_H

#include <tenon/mca/component.h>
#include <tenon/mca/team.h>

#define TENON_PACER_MAJOR 1
#define TENON_PACER_MINOR 0
#define TENON_PACER_HEADER {sizeof(tenon_pacer_table), TENON_PACER_MAJOR, TENON_PACER_MINOR}

/* The data of a named collective that every rank has submitted. */
typedef struct tenon_pacer_tensor {
    uint32_t struct_size;
    int32_t priority; /* the lowest that a rank has given; lower is more urgent */
    uint64_t id;      /* rises from one tensor to the next */
    const char* name;
    uint64_t bytes; /* not 0 */
    uint64_t element_size;
    uint64_t kind; /* tensors of one kind may share a chunk, unless it is 0 */
} tenon_pacer_tensor;

/* The next bytes of a tensor: whole elements, and at least one. */
typedef struct tenon_pacer_piece {
    uint64_t tensor;
    uint64_t bytes;
} tenon_pacer_piece;

/* The chunks that have been handed out, and that are not complete on this rank. They run in order. */
typedef struct tenon_pacer_load {
    uint32_t struct_size;
    uint32_t chunks;
    uint64_t bytes;
} tenon_pacer_load;

typedef struct tenon_pacer_table {
    tenon_table_header header; /* TENON_PACER_HEADER */

    /* Required. Returns TENON_OK and a priority, of which the highest wins, or TENON_DECLINED. */
    tenon_status (*query)(const tenon_host* host, const tenon_team_shape* shape, int32_t* priority);

    /* Required. When the team's first tensor is eligible. Returns TENON_OK; after any other status the
     * next candidate is tried. */
    tenon_status (*create)(const tenon_host* host, const tenon_team_shape* shape, void** pacer);

    /* Required. It may still have tensors. */
    void (*destroy)(void* pacer);

    /* Required. `tensor` and its name are valid only in this call. Returns TENON_OK; an error fails the
     * job. */
    tenon_status (*add)(void* pacer, const tenon_pacer_tensor* tensor);

    /* Required. Hands out the next chunk: `*count` pieces, of different tensors, that stay valid until
     * the next call. A tensor is forgotten with its last byte. Returns TENON_OK, or TENON_RETRY if
     * nothing should go now, which is an error while it has tensors and the load is empty. The host
     * asks again after an `add`, and when a chunk is complete. */
    tenon_status (*next)(void* pacer, const tenon_pacer_load* load, const tenon_pacer_piece** pieces, size_t* count);
} tenon_pacer_table;

#endif
