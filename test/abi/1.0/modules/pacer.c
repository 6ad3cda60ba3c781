/* Tensors go in the order in which they became eligible, one chunk at a time. <tenon/mca/pacer.h> has the contract of
 * each entry. */
#include <tenon/mca/pacer.h>

#include <stdlib.h>

struct tensor {
    struct tensor* next;
    uint64_t id;
    uint64_t bytes_left;
    uint64_t element_size;
};

struct state {
    const tenon_host* host;
    uint64_t chunk_size;
    struct tensor* first;
    struct tensor** end;
    tenon_pacer_piece piece;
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

static tenon_status query(const tenon_host* host, const tenon_team_shape* shape, int32_t* priority) {
    (void)shape;
    tenon_value value;
    const tenon_status status = host->parameter(host, "priority", &value);
    if (status == TENON_OK) *priority = (int32_t)value.integer;
    return status;
}

static tenon_status create(const tenon_host* host, const tenon_team_shape* shape, void** pacer) {
    (void)shape;
    tenon_value chunk_size;
    const tenon_status status = host->parameter(host, "pacer_chunk_size", &chunk_size);
    if (status != TENON_OK) return status;
    struct state* self = malloc(sizeof *self);
    if (self == NULL) return host->fail(host, TENON_NO_MEMORY, "out of memory");
    *self = (struct state){.host = host, .chunk_size = (uint64_t)chunk_size.integer, .end = &self->first};
    *pacer = self;
    return TENON_OK;
}

static void forget_first(struct state* self) {
    struct tensor* first = self->first;
    self->first = first->next;
    if (self->first == NULL) self->end = &self->first;
    free(first);
}

static void destroy(void* pacer) {
    struct state* self = pacer;
    while (self->first != NULL) forget_first(self);
    free(self);
}

static tenon_status add(void* pacer, const tenon_pacer_tensor* tensor) {
    struct state* self = pacer;
    struct tensor* last = malloc(sizeof *last);
    if (last == NULL) return self->host->fail(self->host, TENON_NO_MEMORY, "out of memory");
    *last = (struct tensor){.id = tensor->id, .bytes_left = tensor->bytes, .element_size = tensor->element_size};
    *self->end = last;
    self->end = &last->next;
    return TENON_OK;
}

static tenon_status next(void* pacer, const tenon_pacer_load* load, const tenon_pacer_piece** pieces, size_t* count) {
    struct state* self = pacer;
    struct tensor* first = self->first;
    if (first == NULL || load->chunks != 0) return TENON_RETRY;
    uint64_t bytes = self->chunk_size - self->chunk_size % first->element_size;
    if (bytes == 0) bytes = first->element_size;
    if (bytes > first->bytes_left) bytes = first->bytes_left;
    self->piece = (tenon_pacer_piece){.tensor = first->id, .bytes = bytes};
    first->bytes_left -= bytes;
    if (first->bytes_left == 0) forget_first(self);
    *pieces = &self->piece;
    *count = 1;
    return TENON_OK;
}

const tenon_component* tenon_component_entry(const tenon_host* host) {
    static const tenon_pacer_table table = {
        .header = TENON_PACER_HEADER, .query = query, .create = create, .destroy = destroy, .add = add, .next = next};
    static const tenon_component component = {.header = TENON_COMPONENT_HEADER,
                                              .framework = "pacer",
                                              .name = "first",
                                              .version = "0.1",
                                              .description = "Tensors in order, one chunk at a time",
                                              .table = &table.header,
                                              .parameters = parameters,
                                              .parameter_count = sizeof parameters / sizeof *parameters,
                                              .parameter_size = sizeof *parameters};
    (void)host;
    return &component;
}
