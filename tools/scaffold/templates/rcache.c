/* A cache that keeps nothing, so that nothing can be stale. A cache that keeps regions must learn when their memory
 * is unmapped, and needs `invalidate`. <tenon/mca/rcache.h> has the contract of each entry. */
#include <tenon/mca/rcache.h>

#include <stdlib.h>

struct state {
    const tenon_host* host;
    const tenon_registrar* registrar;
};

static const tenon_parameter parameters[] = {
    {.name = "priority",
     .type = TENON_PARAMETER_INTEGER,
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

static tenon_status create(const tenon_host* host, const tenon_registrar* registrar, void** cache) {
    struct state* self = malloc(sizeof *self);
    if (self == NULL) return host->fail(host, TENON_NO_MEMORY, "out of memory");
    *self = (struct state){.host = host, .registrar = registrar};
    *cache = self;
    return TENON_OK;
}

static tenon_status acquire(void* cache, void* address, size_t size, tenon_region** region) {
    const struct state* self = cache;
    tenon_region* made = malloc(sizeof *made);
    if (made == NULL) return self->host->fail(self->host, TENON_NO_MEMORY, "out of memory");
    *made = (tenon_region){.address = address, .size = size};
    const tenon_status status = self->registrar->register_region(self->registrar->transport, made);
    if (status == TENON_OK) {
        *region = made;
    } else {
        free(made);
    }
    return status;
}

static void release(void* cache, tenon_region* region) {
    const struct state* self = cache;
    self->registrar->deregister_region(self->registrar->transport, region);
    free(region);
}

const tenon_component* tenon_component_entry(const tenon_host* host) {
    static const tenon_rcache_table table = {.header = TENON_RCACHE_HEADER,
                                             .query = query,
                                             .create = create,
                                             .destroy = free,
                                             .acquire = acquire,
                                             .release = release};
    static const tenon_component component = {.header = TENON_COMPONENT_HEADER,
                                              .framework = "rcache",
                                              .name = "@NAME@",
                                              .version = "0.1",
                                              .description = "Registers memory for each use",
                                              .table = &table.header,
                                              .parameters = parameters,
                                              .parameter_count = sizeof parameters / sizeof *parameters,
                                              .parameter_size = sizeof *parameters};
    (void)host;
    return &component;
}
