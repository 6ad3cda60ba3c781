/* A dissemination barrier: in round k, each rank signals rank + 2^k, modulo the team's size. <tenon/mca/barrier.h>
 * has the contract of each entry. */
#include <tenon/mca/barrier.h>

#include <stdlib.h>

struct state {
    const tenon_team* team;
    uint64_t number;
    uint32_t round; /* the current round, and the index of the flag that it waits for */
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

static uint32_t rounds_for(const tenon_team_shape* shape) {
    uint32_t rounds = 0;
    while (1 << rounds < shape->ranks) ++rounds;
    return rounds;
}

static tenon_status query(const tenon_host* host, const tenon_team_shape* shape, tenon_team_offer* offer) {
    tenon_value priority;
    const tenon_status status = host->parameter(host, "priority", &priority);
    if (status != TENON_OK) return status;
    offer->priority = (int32_t)priority.integer;
    offer->flag_count = rounds_for(shape);
    return TENON_OK;
}

static tenon_status create(const tenon_host* host, const tenon_team* team, void** barrier) {
    struct state* self = calloc(1, sizeof *self);
    if (self == NULL) return host->fail(host, TENON_NO_MEMORY, "out of memory");
    self->team = team;
    *barrier = self;
    return TENON_OK;
}

static tenon_status begin_round(struct state* self, uint32_t round) {
    const tenon_team* team = self->team;
    self->round = round;
    if (round == rounds_for(team->shape)) return TENON_OK;
    return team->signal(team, (team->rank + (1 << round)) % team->shape->ranks, round, self->number);
}

static tenon_status test(void* barrier) {
    struct state* self = barrier;
    while (self->round < rounds_for(self->team->shape)) {
        if (tenon_flag_read(&self->team->flags[self->round]) < self->number) return TENON_PENDING;
        const tenon_status status = begin_round(self, self->round + 1);
        if (status != TENON_OK) return status;
    }
    return TENON_OK;
}

static tenon_status start(void* barrier, uint64_t number) {
    struct state* self = barrier;
    self->number = number;
    const tenon_status status = begin_round(self, 0);
    return status == TENON_OK ? test(self) : status;
}

const tenon_component* tenon_component_entry(const tenon_host* host) {
    static const tenon_barrier_table table = {.header = TENON_BARRIER_HEADER,
                                              .query = query,
                                              .create = create,
                                              .destroy = free,
                                              .start = start,
                                              .test = test};
    static const tenon_component component = {.header = TENON_COMPONENT_HEADER,
                                              .framework = "barrier",
                                              .name = "@NAME@",
                                              .version = "0.1",
                                              .description = "A dissemination barrier",
                                              .table = &table.header,
                                              .parameters = parameters,
                                              .parameter_count = sizeof parameters / sizeof *parameters,
                                              .parameter_size = sizeof *parameters};
    (void)host;
    return &component;
}
