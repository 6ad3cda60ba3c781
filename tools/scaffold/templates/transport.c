/* A transport that only sends, through an inbox for each rank in the node's shared memory. The host carries puts, gets
 * and atomics in messages until you add those entries. <tenon/mca/transport.h> has the contract of each. */
#include <tenon/mca/transport.h>

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { slot_count = 64, largest_message = 4096 };

/* Message n of an inbox uses slot n % slot_count. That slot's turn is 2 * (n / slot_count) while the slot is free
 * for that message, and one more while the slot holds it. The sender and then the receiver each increment it. */
struct slot {
    _Atomic uint64_t turn;
    int32_t source;
    uint32_t size;
    uint64_t tag;
    char data[largest_message];
};

struct inbox {
    _Atomic uint64_t claimed; /* how many slots the senders have claimed so far */
    int32_t rank;
    struct slot slots[slot_count];
};

struct state {
    const tenon_host* host;
    struct inbox* inboxes; /* by local rank */
    uint64_t consumed;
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

static tenon_status query(const tenon_host* host, int32_t* priority) {
    tenon_value value;
    const tenon_status status = host->parameter(host, "priority", &value);
    if (status == TENON_OK) *priority = (int32_t)value.integer;
    return status;
}

static tenon_status open_transport(const tenon_host* host, tenon_transport_traits* traits, void** transport) {
    void* memory = NULL;
    tenon_status status =
        host->map_node_memory(host, "inboxes", (size_t)host->job->local_ranks * sizeof(struct inbox), &memory);
    if (status != TENON_OK) return status;
    struct inbox* own = (struct inbox*)memory + host->job->local_rank;
    status = host->commit_node_memory(host, own, sizeof *own);
    if (status != TENON_OK) return status;
    own->rank = host->job->rank;

    struct state* self = malloc(sizeof *self);
    if (self == NULL) return host->fail(host, TENON_NO_MEMORY, "out of memory");
    *self = (struct state){.host = host, .inboxes = memory};
    traits->flags = TENON_TRANSPORT_REACHES_ALL;
    traits->largest_message = largest_message;
    *transport = self;
    return TENON_OK;
}

static tenon_status connect_to(void* transport, int32_t rank, void** endpoint) {
    const struct state* self = transport;
    const int32_t local_rank = self->host->local_rank_of(self->host, rank);
    if (local_rank < 0) return self->host->fail(self->host, TENON_DECLINED, "the rank is on another node");
    *endpoint = &self->inboxes[local_rank];
    return TENON_OK;
}

static tenon_status send_to(void* transport, void* endpoint, uint64_t tag, const void* data, size_t size) {
    const struct state* self = transport;
    struct inbox* inbox = endpoint;
    uint64_t number = inbox->claimed;
    do {
        if (inbox->slots[number % slot_count].turn < 2 * (number / slot_count)) return TENON_RETRY;
    } while (!atomic_compare_exchange_weak(&inbox->claimed, &number, number + 1));

    struct slot* slot = &inbox->slots[number % slot_count];
    slot->source = self->host->job->rank;
    slot->size = (uint32_t)size;
    slot->tag = tag;
    if (size != 0) memcpy(slot->data, data, size);
    ++slot->turn;
    self->host->wake(self->host, inbox->rank);
    return TENON_OK;
}

static struct slot* next_slot(const struct state* self) {
    return &self->inboxes[self->host->job->local_rank].slots[self->consumed % slot_count];
}

static tenon_status receive(void* transport, tenon_message* message) {
    const struct slot* slot = next_slot(transport);
    if (slot->turn % 2 == 0) return TENON_RETRY;
    *message = (tenon_message){.source = slot->source, .tag = slot->tag, .data = slot->data, .size = slot->size};
    return TENON_OK;
}

static void consume(void* transport) {
    struct state* self = transport;
    ++next_slot(self)->turn;
    ++self->consumed;
}

const tenon_component* tenon_component_entry(const tenon_host* host) {
    static const tenon_transport_table table = {.header = TENON_TRANSPORT_HEADER,
                                                .query = query,
                                                .open = open_transport,
                                                .close = free,
                                                .connect = connect_to,
                                                .send = send_to,
                                                .receive = receive,
                                                .consume = consume};
    static const tenon_component component = {.header = TENON_COMPONENT_HEADER,
                                              .framework = "transport",
                                              .name = "@NAME@",
                                              .version = "0.1",
                                              .description = "Messages through inboxes in shared memory",
                                              .table = &table.header,
                                              .parameters = parameters,
                                              .parameter_count = sizeof parameters / sizeof *parameters,
                                              .parameter_size = sizeof *parameters};
    (void)host;
    return &component;
}
