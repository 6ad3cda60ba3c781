/* The barrier component @NAME@: a wrapper, which stands in front of the next candidate. As it is, it counts barriers
 * and delegates everything. <tenon/mca/component.h> has the rules for wrappers, and <tenon/mca/barrier.h> the contract.
 */
#include <tenon/mca/barrier.h>

#include <inttypes.h>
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
    const tenon_child* next;
    uint64_t calls;
};

static tenon_status query(const tenon_host* host, const tenon_team_shape* shape, tenon_team_offer* offer) {
    (void)shape;
    tenon_value priority = {0};
    const tenon_status status = host->parameter(host, "priority", &priority);
    offer->priority = (int32_t)priority.integer;
    return status;
}

static tenon_status create(const tenon_host* host, const tenon_team* team, void** object) {
    struct state* self = malloc(sizeof *self);
    if (self == NULL) return host->fail(host, TENON_NO_MEMORY, "out of memory");
    *self = (struct state){.host = host, .next = team->children[TENON_CHILD_FLAT]};
    *object = self;
    return TENON_OK;
}

static void destroy(void* object) {
    struct state* self = object;
    char line[64];
    snprintf(line, sizeof line, "%" PRIu64 " barriers", self->calls);
    if (self->calls != 0) self->host->log(self->host, TENON_LOG_WARNING, line);
    free(self);
}

/* To serve some calls yourself, choose by what is equal on all ranks, and remember the choice for `test`. */
static tenon_status start(void* object, uint64_t number) {
    struct state* self = object;
    (void)number;
    ++self->calls;
    return self->next->start(self->next, NULL);
}

static tenon_status test(void* object) {
    const struct state* self = object;
    return self->next->test(self->next);
}

static const tenon_barrier_table table = {
    .header = TENON_BARRIER_HEADER, .query = query, .create = create, .destroy = destroy, .start = start, .test = test};

const tenon_component* tenon_component_entry(const tenon_host* host) {
    static const tenon_component component = {
        .header = TENON_COMPONENT_HEADER,
        .framework = "barrier",
        .name = "@NAME@",
        .version = "0.1",
        .description = "Counts barriers",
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
