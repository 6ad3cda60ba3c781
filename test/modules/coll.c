/* A coll component in plain C that only broadcasts, from the root to each rank in turn. It is built under several
 * names, and FAULT_name plants that name's fault. */
#include <tenon/mca/coll.h>

#include <stdlib.h>

static tenon_status query(const tenon_host* host, const tenon_team_shape* shape, tenon_team_offer* offer) {
    (void)host;
    (void)shape;
    offer->priority = 2;
#ifdef FAULT_delegating
    offer->delegates = 1;
#endif
    return TENON_OK;
}

static int32_t priority_for(const tenon_host* host, const tenon_team_shape* shape, uint32_t operation, size_t size) {
    (void)host;
    (void)shape;
    (void)size;
#ifdef FAULT_large
    if (size < (2 << 20)) return -1;
#endif
    return operation == TENON_COLL_BROADCAST ? 2 : -1;
}

static tenon_status create(const tenon_host* host, const tenon_team* team, void** instance) {
    (void)host;
    *instance = (void*)team;
    return TENON_OK;
}

static void destroy(void* instance) { (void)instance; }

static tenon_status test(void* instance) {
    const tenon_team* team = instance;
    return team->test(team, TENON_ALL_TRANSFERS);
}

static tenon_status start(void* instance, const tenon_coll_call* call) {
    const tenon_team* team = instance;
    tenon_ticket ticket = 0;
    tenon_status status = TENON_OK;
    size_t size = call->size;
#ifdef FAULT_odd
    size -= size / call->element_size % 2 * call->element_size;
#endif
#if defined FAULT_bytes || defined FAULT_large
    size -= call->element_size == 1 || size > (1 << 20) ? 2 - size % 2 : 0;
#endif
#ifdef FAULT_guest
    if (team->shape->guest) size -= call->element_size;
#endif
#ifdef FAULT_quitting
    exit(0);
#endif
    if (team->rank != call->root) status = team->receive(team, call->root, call->output, size, &ticket);
    for (int32_t rank = 0; team->rank == call->root && rank < team->shape->ranks && status == TENON_OK; ++rank) {
        if (rank != call->root) status = team->send(team, rank, call->input, size, &ticket);
    }
    return status == TENON_OK ? test(instance) : status;
}

const tenon_component* tenon_component_entry(const tenon_host* host) {
    static const tenon_coll_table table = {TENON_COLL_HEADER, query, create, destroy, start, test, NULL, NULL,
                                           priority_for};
    static const tenon_component component = {.header = TENON_COMPONENT_HEADER,
                                              .framework = "coll",
                                              .name = NAME,
                                              .version = "1",
                                              .description = "A test broadcast",
                                              .table = &table.header};
    (void)host;
    return &component;
}
