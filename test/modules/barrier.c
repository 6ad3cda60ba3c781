/* A barrier in plain C, as a vendor would write one: every rank signals every other. It is built under many names,
 * and FAULT_name plants that name's fault. */
#include <tenon/mca/barrier.h>

#include <stdlib.h>
#include <string.h>
#include <threads.h>

struct barrier {
    const tenon_host* host;
    const tenon_team* team;
    uint64_t number;
};

#ifdef FAULT_lost_function
extern void vendor_library_call(void);
#endif
#ifdef FAULT_lost_data
extern int vendor_library_datum;
#endif

static int is_own_rank(const tenon_host* host, const char* parameter) {
    tenon_value rank;
    return host->parameter(host, parameter, &rank) == TENON_OK && rank.is_set && rank.integer == host->job->rank;
}

static tenon_status query(const tenon_host* host, const tenon_team_shape* shape, tenon_team_offer* offer) {
#ifdef FAULT_lost_function
    vendor_library_call();
#endif
#ifdef FAULT_lost_data
    vendor_library_datum = 1;
#endif
    if (is_own_rank(host, "no_card_on")) return host->fail(host, TENON_DECLINED, "no card was found");
    offer->priority = 5;
    offer->flag_count = (uint32_t)shape->ranks;
    return TENON_OK;
}

static tenon_status create(const tenon_host* host, const tenon_team* team, void** instance) {
    if (is_own_rank(host, "no_group_on")) return host->fail(host, TENON_ERROR, "the card has no group left");
    struct barrier* barrier = malloc(sizeof *barrier);
    if (barrier == NULL) return host->fail(host, TENON_NO_MEMORY, "out of memory");
    *barrier = (struct barrier){host, team, 0};
    *instance = barrier;
    const char* device = getenv("VENDOR_DEVICE");
    host->log(host, TENON_LOG_DETAIL, device == NULL ? "no device" : device);
    return TENON_OK;
}

static tenon_status test(void* instance) {
    const struct barrier* barrier = instance;
    for (int32_t rank = 0; rank < barrier->team->shape->ranks; ++rank) {
        if (tenon_flag_read(&barrier->team->flags[rank]) < barrier->number) return TENON_PENDING;
    }
    return TENON_OK;
}

static tenon_status start(void* instance, uint64_t number) {
    struct barrier* barrier = instance;
    const tenon_team* team = barrier->team;
    barrier->number = number;
#ifdef FAULT_slow
    thrd_sleep(&(struct timespec){.tv_nsec = 3000000}, NULL);
#elif defined FAULT_picky /* quick for the program `solver` on several nodes, and otherwise slower than `slow` */
    extern char* program_invocation_short_name;
    if (team->shape->nodes == 1 || strcmp(program_invocation_short_name, "solver") != 0)
        thrd_sleep(&(struct timespec){.tv_nsec = 9000000}, NULL);
#endif
    for (int32_t rank = 0; rank < team->shape->ranks; ++rank) {
        const tenon_status status = team->signal(team, rank, (uint32_t)team->rank, number);
        if (status != TENON_OK) return status;
    }
    return TENON_PENDING;
}

static void cancel(void* instance) {
    const struct barrier* barrier = instance;
    barrier->host->log(barrier->host, TENON_LOG_WARNING, "cancelled");
}

static const tenon_parameter parameters[] = {
    {.name = "no_card_on", .type = TENON_PARAMETER_INTEGER, .help = "The rank whose query declines."},
    {.name = "no_group_on", .type = TENON_PARAMETER_INTEGER, .help = "The rank whose create fails."},
    {.name = "device", .type = TENON_PARAMETER_TEXT, .deprecated_names = NAME "_device", .variable = "VENDOR_DEVICE"},
#ifdef FAULT_bad_default
    {.name = "depth", .type = TENON_PARAMETER_INTEGER, .default_value = "deep"},
#endif
};

#ifdef FAULT_no_entry
#define tenon_component_entry another_entry
#endif

const tenon_component* tenon_component_entry(const tenon_host* host) {
    static struct {
        tenon_barrier_table table;
        void (*from_the_future)(void);
    } longer = {{TENON_BARRIER_HEADER, query, create, free, start, test, cancel, test, NULL}, abort};
    static tenon_component component = {.header = TENON_COMPONENT_HEADER,
                                        .framework = "barrier",
                                        .name = NAME,
                                        .version = "7.1",
                                        .description = "A test barrier",
                                        .table = &longer.table.header,
                                        .parameters = parameters,
                                        .parameter_count = sizeof parameters / sizeof *parameters,
                                        .parameter_size = sizeof *parameters};
#if defined FAULT_older
    longer.table.header.size = offsetof(tenon_barrier_table, cancel);
#elif defined FAULT_newer
    longer.table.header.size = sizeof longer;
    longer.table.header.minor = 9;
#elif defined FAULT_old_major
    longer.table.header.major = 0;
#elif defined FAULT_vendor_of_old
    longer.table.header.major = 0;
    component.name = "vendor";
#elif defined FAULT_new_descriptor
    component.header.major = 2;
#elif defined FAULT_no_test
    longer.table.test = NULL;
#elif defined FAULT_misnamed
    component.name = "other";
#elif defined FAULT_unwilling
    host->fail(host, TENON_DECLINED, "the licence has run out");
    component.table = NULL;
#endif
    return host->header.major == TENON_HOST_MAJOR && component.table != NULL ? &component : NULL;
}
