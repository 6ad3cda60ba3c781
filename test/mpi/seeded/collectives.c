/* One blocking collective, with random arguments. */
#include "random.h"
#include "steps.h"

#include <string.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): MPI_IN_PLACE */

struct call {
    MPI_Comm comm;
    int rank, size, root;
    int most_bytes; /* of a block */
    bool is_in_place;
    bool is_wide; /* this rank uses the large-count form */
};

/* CALL(name, arguments), and CALL_V(name, (arguments), (arguments of the large-count form)) */
#if MPI_VERSION >= 4
#define CALL_V(name, narrow, wide) (call->is_wide ? name##_c wide : name narrow)
#else
#define CALL_V(name, narrow, wide) name narrow
#endif
#define CALL(name, ...) CALL_V(name, (__VA_ARGS__), (__VA_ARGS__))

#define BLOCK(buffer) (buffer).start, (buffer).count, (buffer).type
#define BLOCKS(buffer) (buffer).start, (buffer).counts, (buffer).displacements, (buffer).type
#define WIDE_BLOCKS(buffer) (buffer).start, (buffer).wide_counts, (buffer).wide_displacements, (buffer).type
#define TYPED_BLOCKS(buffer) (buffer).start, (buffer).counts, (buffer).displacements, (buffer).types
#define WIDE_TYPED_BLOCKS(buffer) (buffer).start, (buffer).wide_counts, (buffer).wide_displacements, (buffer).types

static void announce(const char* name, const struct call* call, const struct data* data, int length) {
    note("%s of %d %s, %s, as rank %d of %d, root %d%s", name, length, data->element->name,
         data->operation ? data->operation->name : "moved", call->rank, call->size, call->root,
         call->is_in_place ? ", in place" : "");
}

/* One length for each rank, the same on all ranks. */
static void draw_lengths(int* lengths, const struct call* call, const struct data* data, bool are_equal) {
    const bool are_small = one_in(&shared, 3);
    for (int i = 0; i < most_ranks; ++i) {
        const int most_bytes = are_small && !are_equal ? 64 : call->most_bytes / 2;
        lengths[i] = are_equal && i > 0 ? lengths[0] : any_length(&shared, data, most_bytes);
    }
}

static void barrier(const struct call* call, int form) {
    (void)form;
    note("barrier of %d", call->size);
    MPI_Barrier(call->comm);
}

static void broadcast(const struct call* call, int form) {
    (void)form;
    const struct data data = any_moved_data();
    const int length = any_length(&shared, &data, call->most_bytes);
    struct buffer buffer = make_buffer(&data, in_order, 1, &length);
    announce("bcast", call, &data, length);
    CALL(MPI_Bcast, BLOCK(buffer), call->root, call->comm);
    finish_call("bcast", &(struct buffer){0}, &buffer);
}

enum { gather, gatherv, scatter, scatterv, allgather, allgatherv };

/* The calls between one block on each rank and an array of all blocks. */
static void gather_or_scatter(const struct call* call, int form) {
    static const char* const names[] = {"gather", "gatherv", "scatter", "scatterv", "allgather", "allgatherv"};
    if (form == allgatherv && call->size == 1) form = allgather; /* there MPICH 4 ignores the displacement */
    const bool is_varying = form == gatherv || form == scatterv || form == allgatherv;
    const bool has_all = form >= allgather || call->rank == call->root;
    const struct data data = any_moved_data();
    int lengths[most_ranks];
    draw_lengths(lengths, call, &data, !is_varying);
    struct buffer one =
        has_all && call->is_in_place ? make_in_place_buffer() : make_buffer(&data, in_order, 1, &lengths[call->rank]);
    struct buffer all = has_all ? make_buffer(&data, is_varying ? by_element : in_order, call->size, lengths)
                                : make_insignificant_buffer();
    announce(names[form], call, &data, lengths[call->rank]);
    const int root = call->root;
    MPI_Comm comm = call->comm;
    switch (form) {
        case gather: CALL(MPI_Gather, BLOCK(one), BLOCK(all), root, comm); break;
        case scatter: CALL(MPI_Scatter, BLOCK(all), BLOCK(one), root, comm); break;
        case allgather: CALL(MPI_Allgather, BLOCK(one), BLOCK(all), comm); break;
        case gatherv:
            CALL_V(MPI_Gatherv, (BLOCK(one), BLOCKS(all), root, comm), (BLOCK(one), WIDE_BLOCKS(all), root, comm));
            break;
        case scatterv:
            CALL_V(MPI_Scatterv, (BLOCKS(all), BLOCK(one), root, comm), (WIDE_BLOCKS(all), BLOCK(one), root, comm));
            break;
        default: CALL_V(MPI_Allgatherv, (BLOCK(one), BLOCKS(all), comm), (BLOCK(one), WIDE_BLOCKS(all), comm));
    }
    finish_call(names[form], &one, &all);
}

/* `form` is the placement. */
static void all_to_all(const struct call* call, int form) {
    static const char* const names[] = {[in_order] = "alltoall", [by_element] = "alltoallv", [by_byte] = "alltoallw"};
    if (form == by_byte && call->size == 1) form = by_element; /* there Open MPI 4 takes the bytes for elements */
    const struct data data = any_moved_data();
    int lengths[most_ranks][most_ranks];
    for (int from = 0; from < most_ranks; ++from) draw_lengths(lengths[from], call, &data, form == in_order);
    /* Now and then a rank neither sends nor receives, and so cannot tell whether the others do. */
    const int idle = form != in_order && one_in(&shared, 4) ? call->root : -1;
    int sent[most_ranks];
    int received[most_ranks];
    for (int peer = 0; peer < call->size; ++peer) {
        sent[peer] = lengths[call->rank][peer];
        received[peer] = lengths[peer][call->rank];
        if (call->is_in_place) sent[peer] = received[peer] = peer < call->rank ? sent[peer] : received[peer];
        if (form == in_order) sent[peer] = received[peer] = lengths[0][0];
        if (peer == idle || call->rank == idle) sent[peer] = received[peer] = 0;
    }
    struct buffer in = call->is_in_place ? make_in_place_buffer() : make_buffer(&data, form, call->size, sent);
    struct buffer out = make_buffer(&data, form, call->size, received);
    announce(names[form], call, &data, lengths[0][0]);
    MPI_Comm comm = call->comm;
    if (form == in_order) CALL(MPI_Alltoall, BLOCK(in), BLOCK(out), comm);
    if (form == by_element)
        CALL_V(MPI_Alltoallv, (BLOCKS(in), BLOCKS(out), comm), (WIDE_BLOCKS(in), WIDE_BLOCKS(out), comm));
    if (form == by_byte) {
        CALL_V(MPI_Alltoallw, (TYPED_BLOCKS(in), TYPED_BLOCKS(out), comm),
               (WIDE_TYPED_BLOCKS(in), WIDE_TYPED_BLOCKS(out), comm));
    }
    finish_call(names[form], &in, &out);
}

enum { reduce, allreduce, scan, exscan };

static void reduction(const struct call* call, int form) {
    static const char* const names[] = {"reduce", "allreduce", "scan", "exscan"};
    const struct data data = any_reduced_data();
    const int length = any_length(&shared, &data, call->most_bytes);
    const bool has_result = form != reduce || call->rank == call->root;
    const bool is_in_place = has_result && call->is_in_place;
    struct buffer in = is_in_place ? make_in_place_buffer() : make_buffer(&data, for_reduction, 1, &length);
    struct buffer out =
        has_result || one_in(&own, 2) ? make_buffer(&data, for_reduction, 1, &length) : make_insignificant_buffer();
    const struct buffer* typed = is_in_place ? &out : &in;
    MPI_Op op = data.operation->op;
    announce(names[form], call, &data, length);
    switch (form) {
        case reduce:
            CALL(MPI_Reduce, in.start, out.start, typed->count, typed->type, op, call->root, call->comm);
            break;
        case allreduce: CALL(MPI_Allreduce, in.start, out.start, typed->count, typed->type, op, call->comm); break;
        case scan: CALL(MPI_Scan, in.start, out.start, typed->count, typed->type, op, call->comm); break;
        default: CALL(MPI_Exscan, in.start, out.start, typed->count, typed->type, op, call->comm);
    }
    finish_call(names[form], &in, &out);
}

enum { equal_blocks, unequal_blocks };

static void reduce_scatter(const struct call* call, int form) {
    const char* name = form == equal_blocks ? "reduce_scatter_block" : "reduce_scatter";
    const struct data data = any_reduced_data();
    int lengths[most_ranks];
    draw_lengths(lengths, call, &data, form == equal_blocks);
#ifdef MPICH /* it aborts if a result overlaps the rank's own block of the input */
    for (int i = 1; call->is_in_place && i < call->size; ++i) {
        if (lengths[i] > lengths[0]) lengths[0] = lengths[i];
    }
#endif
    struct buffer all = make_buffer(&data, for_reduction, call->size, lengths);
    struct buffer one =
        call->is_in_place ? make_in_place_buffer() : make_buffer(&data, for_reduction, 1, &lengths[call->rank]);
    const void* in = call->is_in_place ? MPI_IN_PLACE : all.start;
    void* out = call->is_in_place ? all.start : one.start;
    MPI_Op op = data.operation->op;
    announce(name, call, &data, lengths[call->rank]);
    if (form == equal_blocks) {
        CALL(MPI_Reduce_scatter_block, in, out, all.count, all.type, op, call->comm);
    } else {
        CALL_V(MPI_Reduce_scatter, (in, out, all.counts, all.type, op, call->comm),
               (in, out, all.wide_counts, all.type, op, call->comm));
    }
    if (call->is_in_place) { /* the input behind the result is undefined */
        size_t rest = 0;
        for (int i = 0; i < call->size; ++i) rest += i == call->rank ? 0 : (size_t)lengths[i];
        const size_t extent = (size_t)data.element->extent;
        memset((char*)out + (size_t)lengths[call->rank] * extent, 0, rest * extent);
    }
    finish_call(name, &all, &one);
}

static const struct {
    void (*function)(const struct call* call, int form);
    int form;
} collectives[] = {
    {barrier, 0},
    {broadcast, 0},
    {broadcast, 0},
    {gather_or_scatter, gather},
    {gather_or_scatter, gatherv},
    {gather_or_scatter, scatter},
    {gather_or_scatter, scatterv},
    {gather_or_scatter, allgather},
    {gather_or_scatter, allgatherv},
    {all_to_all, in_order},
    {all_to_all, by_element},
    {all_to_all, by_byte},
    {reduction, reduce},
    {reduction, allreduce},
    {reduction, allreduce},
    {reduction, allreduce},
    {reduction, scan},
    {reduction, exscan},
    {reduce_scatter, equal_blocks},
    {reduce_scatter, unequal_blocks},
};

static void call_collective(MPI_Comm comm, int which, int root, int most_bytes) {
    struct call call = {.comm = comm, .rank = rank_in(comm), .size = size_of(comm), .most_bytes = most_bytes};
    call.root = root % call.size;
    call.is_in_place = one_in(&shared, 4);
    call.is_wide = one_in(&own, 3);
    collectives[which].function(&call, collectives[which].form);
}

void call_any_collective(MPI_Comm comm) {
    const int which = below(&shared, LENGTH(collectives));
    call_collective(comm, which, below(&shared, 60), 3 << 20);
}

/* Either one collective with one root, so that ranks run far ahead, or a mix that is long enough to earn a team. */
void call_many_small_collectives(MPI_Comm comm) {
    const bool is_mixed = one_in(&shared, 3);
    int which = below(&shared, LENGTH(collectives));
    const int root = below(&shared, 60);
    for (int i = 0; i < (is_mixed ? 300 : 70); ++i) {
        if (is_mixed) which = below(&shared, LENGTH(collectives));
        call_collective(comm, which, is_mixed ? i : root, 2048);
    }
}

void call_any_collective_between_groups(MPI_Comm comm) {
    int remote_size = 0;
    MPI_Comm_remote_size(comm, &remote_size);
    const int kind = below(&shared, 4);
    const struct data data = kind == 1 ? any_reduced_data() : any_moved_data();
    const enum placement placement = kind == 1 ? for_reduction : in_order;
    int lengths[most_ranks];
    draw_lengths(lengths, &(struct call){.most_bytes = 16384}, &data, true);
    struct buffer in = make_buffer(&data, placement, kind == 3 ? remote_size : 1, lengths);
    struct buffer out = make_buffer(&data, placement, kind >= 2 ? remote_size : 1, lengths);
    note("collective %d between groups, of %d %s", kind, lengths[0], data.element->name);
    switch (kind) {
        case 0: MPI_Barrier(comm); break;
        case 1: MPI_Allreduce(in.start, BLOCK(out), data.operation->op, comm); break;
        case 2: MPI_Allgather(BLOCK(in), BLOCK(out), comm); break;
        default: MPI_Alltoall(BLOCK(in), BLOCK(out), comm);
    }
    finish_call("between groups", &in, &out);
}

/* NOLINTEND(performance-no-int-to-ptr) */
