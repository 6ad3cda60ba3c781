/* Every collective in the simplest way: each rank sends its block straight to all who need it, and they put the blocks
 * together. Make one operation faster, and add `priority_for` to leave the others to Tenon's components.
 * <tenon/mca/coll.h> has the contract of each entry. */
#include <tenon/mca/coll.h>

#include <stdlib.h>
#include <string.h>

struct state {
    const tenon_host* host;
    const tenon_team* team;
    const tenon_coll_call* call;
    /* The blocks that this rank receives, end to end. The output may be the same memory as the input, so it is
     * written last. */
    char* blocks;
};

static const tenon_parameter parameters[] = {
    {.name = "priority",
     .type = TENON_PARAMETER_INTEGER,
     .flags = TENON_PARAMETER_UNIFORM,
     .default_value = "0",
     .minimum = "0",
     .maximum = "1000",
     .help = "The highest is chosen, unless a list names one."},
};

static tenon_status query(const tenon_host* host, const tenon_team_shape* shape, tenon_team_offer* offer) {
    (void)shape;
    tenon_value priority;
    const tenon_status status = host->parameter(host, "priority", &priority);
    if (status == TENON_OK) offer->priority = (int32_t)priority.integer;
    return status;
}

static tenon_status create(const tenon_host* host, const tenon_team* team, void** coll) {
    struct state* self = malloc(sizeof *self);
    if (self == NULL) return host->fail(host, TENON_NO_MEMORY, "out of memory");
    *self = (struct state){.host = host, .team = team};
    *coll = self;
    return TENON_OK;
}

static void destroy(void* coll) {
    struct state* self = coll;
    free(self->blocks);
    free(self);
}

static int gives(const tenon_coll_call* call, int32_t from, int32_t to) {
    switch (call->operation) {
        case TENON_COLL_BROADCAST:
        case TENON_COLL_SCATTER: return from == call->root;
        case TENON_COLL_REDUCE:
        case TENON_COLL_GATHER: return to == call->root;
        case TENON_COLL_INCLUSIVE_SCAN: return from <= to;
        case TENON_COLL_EXCLUSIVE_SCAN: return from < to;
        default: return 1;
    }
}

static size_t size_from(const tenon_coll_call* call, int32_t from) {
    return call->output_offsets == NULL ? call->size : call->output_offsets[from + 1] - call->output_offsets[from];
}

/* Sets `*block` to the block that rank `from` sends to rank `to`, and returns its size. */
static size_t block_for(const tenon_coll_call* call, int32_t from, int32_t to, const char** block) {
    *block = call->input;
    switch (call->operation) {
        case TENON_COLL_ALLTOALLV:
            if (call->input != NULL) *block += call->input_offsets[to];
            return call->input_offsets[to + 1] - call->input_offsets[to];
        case TENON_COLL_REDUCE_SCATTER:
        case TENON_COLL_SCATTER:
        case TENON_COLL_ALLTOALL: *block += (size_t)to * call->size; return call->size;
        default: return size_from(call, from);
    }
}

static size_t size_of_blocks(const tenon_team* team, const tenon_coll_call* call) {
    size_t size = 0;
    for (int32_t peer = 0; peer < team->shape->ranks; ++peer)
        size += gives(call, peer, team->rank) ? size_from(call, peer) : 0;
    return size;
}

static tenon_status test(void* coll) {
    const struct state* self = coll;
    const tenon_coll_call* call = self->call;
    tenon_status status = self->team->test(self->team, TENON_ALL_TRANSFERS);
    if (status != TENON_OK) return status;
    const size_t size = size_of_blocks(self->team, call);
    if (size == 0) return TENON_OK;
    memcpy(call->output, self->blocks, call->combine == NULL ? size : call->size);
    for (size_t next = call->size; call->combine != NULL && next < size && status == TENON_OK; next += call->size)
        status = call->combine(call->reducer, call->output, call->output, self->blocks + next, call->size);
    return status;
}

static tenon_status start(void* coll, const tenon_coll_call* call) {
    struct state* self = coll;
    const tenon_team* team = self->team;
    self->call = call;
    free(self->blocks);
    self->blocks = aligned_alloc(64, (size_of_blocks(team, call) / 64 + 1) * 64);
    if (self->blocks == NULL) return self->host->fail(self->host, TENON_NO_MEMORY, "out of memory");

    tenon_status status = TENON_OK;
    tenon_ticket ticket;
    char* next = self->blocks;
    for (int32_t peer = 0; peer < team->shape->ranks && status == TENON_OK; ++peer) {
        if (gives(call, team->rank, peer)) {
            const char* block;
            const size_t size = block_for(call, team->rank, peer, &block);
            if (peer != team->rank) {
                status = team->send(team, peer, block, size, &ticket);
            } else if (size != size_from(call, peer)) {
                status = self->host->fail(self->host, TENON_MISUSE, "a rank sends itself more or less than it expects");
            } else if (size != 0) {
                memcpy(next, block, size);
            }
        }
        if (gives(call, peer, team->rank) && status == TENON_OK) {
            if (peer != team->rank) status = team->receive(team, peer, next, size_from(call, peer), &ticket);
            next += size_from(call, peer);
        }
    }
    return status == TENON_OK ? test(self) : status;
}

const tenon_component* tenon_component_entry(const tenon_host* host) {
    static const tenon_coll_table table = {.header = TENON_COLL_HEADER,
                                           .query = query,
                                           .create = create,
                                           .destroy = destroy,
                                           .start = start,
                                           .test = test};
    static const tenon_component component = {.header = TENON_COMPONENT_HEADER,
                                              .framework = "coll",
                                              .name = "@NAME@",
                                              .version = "0.1",
                                              .description = "Each block goes straight to all who need it",
                                              .table = &table.header,
                                              .parameters = parameters,
                                              .parameter_count = sizeof parameters / sizeof *parameters,
                                              .parameter_size = sizeof *parameters};
    (void)host;
    return &component;
}
