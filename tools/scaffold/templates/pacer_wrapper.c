/* The pacer component @NAME@: a wrapper, which stands in front of the next candidate. As it is, it counts tensors
 * and delegates everything. <tenon/mca/component.h> has the rules for wrappers, and <tenon/mca/pacer.h> the contract.
 */
#include <tenon/mca/pacer.h>

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static const tenon_parameter parameters[] = {
    {.name = "priority",
     .type = TENON_PARAMETER_INTEGER,
     .flags = TENON_PARAMETER_UNIFORM,
     .default_value = "0",
     .minimum = "0",
     .maximum = "1000",
     .help = "It wraps the components of a lower priority. At 0 it runs only where a setting names it."},
};

struct state {
    const tenon_host* host;
    const tenon_next* next;
    _Atomic uint64_t calls;
};

static tenon_status query(const tenon_host* host, const tenon_team_shape* shape, int32_t* priority) {
    (void)shape;
    tenon_value value = {0};
    const tenon_status status = host->parameter(host, "priority", &value);
    *priority = (int32_t)value.integer;
    return status;
}

static tenon_status create(const tenon_host* host, const tenon_team_shape* shape, void** object) {
    (void)shape;
    const tenon_next* next = NULL;
    const tenon_status status = host->next(host, &next);
    if (status != TENON_OK) return status;
    struct state* self = malloc(sizeof *self);
    if (self == NULL) return host->fail(host, TENON_NO_MEMORY, "out of memory");
    *self = (struct state){.host = host, .next = next};
    *object = self;
    return TENON_OK;
}

static void destroy(void* object) {
    struct state* self = object;
    char line[128];
    snprintf(line, sizeof line, "%" PRIu64 " tensors, through %s", atomic_load(&self->calls), self->next->name);
    if (self->calls != 0) self->host->log(self->host, TENON_LOG_WARNING, line);
    free(self);
}

static tenon_status add(void* object, const tenon_pacer_tensor* tensor) {
    struct state* self = object;
    const tenon_pacer_table* next = (const tenon_pacer_table*)self->next->table;
    const tenon_status status = next->add(self->next->object, tensor);
    if (status == TENON_OK) atomic_fetch_add(&self->calls, 1);
    return status;
}

/* The host passes the entries that are absent straight to the next component. */
static const tenon_pacer_table table = {
    .header = TENON_PACER_HEADER, .query = query, .create = create, .destroy = destroy, .add = add};

const tenon_component* tenon_component_entry(const tenon_host* host) {
    static const tenon_component component = {
        .header = TENON_COMPONENT_HEADER,
        .framework = "pacer",
        .name = "@NAME@",
        .version = "0.1",
        .description = "Counts tensors",
        .table = &table.header,
        .parameters = parameters,
        .parameter_count = sizeof parameters / sizeof parameters[0],
        .parameter_size = sizeof parameters[0],
        .flags = TENON_COMPONENT_WRAPS,
    };
    if (TENON_HAS_ENTRY(host, next)) return &component;
    host->fail(host, TENON_DECLINED, "this Tenon has no wrappers");
    return NULL;
}
