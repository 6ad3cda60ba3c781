/* The pacer framework decides which bytes of which named collective go next. A pacer is only the policy: it exists
 * on rank 0 of its team. The host passes its decisions to the other ranks, and moves the data through coll
 * components. The host calls the entries of one object from one thread at a time, and not always the same one. No
 * entry may wait. */
#ifndef TENON_MCA_PACER_H
#define TENON_MCA_PACER_H

#include <tenon/mca/component.h>
#include <tenon/mca/team.h>

#define TENON_PACER_MAJOR 1
#define TENON_PACER_MINOR 0
#define TENON_PACER_HEADER {sizeof(tenon_pacer_table), TENON_PACER_MAJOR, TENON_PACER_MINOR}

/* A tensor is the data of a named collective. It is eligible once every rank has submitted it. */
typedef struct tenon_pacer_tensor {
    uint32_t struct_size;
    int32_t priority; /* the lowest that a rank has given; lower is more urgent */
    uint64_t id;      /* rises from one tensor to the next */
    const char* name;
    uint64_t bytes; /* not 0 */
    uint64_t element_size;
    /* Tensors of the same kind have the same `element_size` and may share a chunk, unless the kind is 0. */
    uint64_t kind;
} tenon_pacer_tensor;

/* A piece is the next bytes of one tensor: whole elements, and at least one. */
typedef struct tenon_pacer_piece {
    uint64_t tensor;
    uint64_t bytes;
} tenon_pacer_piece;

/* The load is the chunks that `next` has returned and that are not yet complete on this rank. They run in order.
 * The host sends an empty tensor without the pacer, and counts it as a chunk of no bytes. */
typedef struct tenon_pacer_load {
    uint32_t struct_size;
    uint32_t chunks;
    uint64_t bytes;
} tenon_pacer_load;

typedef struct tenon_pacer_table {
    tenon_table_header header; /* TENON_PACER_HEADER */

    /* Required. Returns TENON_OK and a priority, of which the highest wins, or TENON_DECLINED. */
    tenon_status (*query)(const tenon_host* host, const tenon_team_shape* shape, int32_t* priority);

    /* Required. Called when the team's first tensor is eligible. Returns TENON_OK; after any other status the next
     * candidate is tried. */
    tenon_status (*create)(const tenon_host* host, const tenon_team_shape* shape, void** pacer);

    /* Required. The pacer may still hold tensors when this is called. */
    void (*destroy)(void* pacer);

    /* Required. Adds an eligible tensor. `tensor` and its name are valid only in this call. Returns TENON_OK; an
     * error fails the job. */
    tenon_status (*add)(void* pacer, const tenon_pacer_tensor* tensor);

    /* Required. Returns the next chunk: `*count` pieces, each of a different tensor, that stay valid until the next
     * call. The pacer forgets a tensor once it has returned its last byte. Returns TENON_OK, or TENON_RETRY if
     * nothing should be sent yet. TENON_RETRY is an error while the pacer has tensors and the load is empty. The
     * host asks again after an `add`, and when a chunk is complete, but one call may follow several of these events.
     *
     * A chunk may have any size. The parameter pacer_chunk_size is the user's wish, which a pacer may ignore. */
    tenon_status (*next)(void* pacer, const tenon_pacer_load* load, const tenon_pacer_piece** pieces, size_t* count);
} tenon_pacer_table;

#endif
