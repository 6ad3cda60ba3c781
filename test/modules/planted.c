/* A scaffold's component with a fault planted in it. FAULT_name says which. */
#define tenon_component_entry sound_entry
#if defined FAULT_hanging || defined FAULT_crashing
#include "tools/scaffold/templates/barrier.c" /* NOLINT(bugprone-suspicious-include) */
#elif defined FAULT_careless
#include "tools/scaffold/templates/scheduler.c"
#elif defined FAULT_ragged
#include "tools/scaffold/templates/pacer.c"
#else
#include "tools/scaffold/templates/rcache.c" /* NOLINT(bugprone-suspicious-include) */
#endif
#undef tenon_component_entry

#include <signal.h>
#include <unistd.h>

#if defined FAULT_hanging || defined FAULT_crashing
typedef tenon_barrier_table table_type;

static tenon_status faulty_start(void* barrier, uint64_t number) {
    if (number == 2 && ((struct state*)barrier)->team->rank == 1) {
#ifdef FAULT_crashing
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
#endif
        for (;;) pause();
    }
    return start(barrier, number);
}

static void plant(table_type* table) { table->start = faulty_start; }

#elif defined FAULT_careless
typedef tenon_scheduler_table table_type;

static tenon_status faulty_submit(void* pool, tenon_task* task) {
    static _Atomic unsigned calls;
    return ++calls == 1000 ? TENON_OK : submit(pool, task);
}

static void plant(table_type* table) { table->submit = faulty_submit; }

#elif defined FAULT_ragged
typedef tenon_pacer_table table_type;

static tenon_status faulty_add(void* pacer, const tenon_pacer_tensor* tensor) {
    tenon_pacer_tensor bytes = *tensor;
    bytes.element_size = 1;
    return add(pacer, &bytes);
}

static void plant(table_type* table) { table->add = faulty_add; }

#else
typedef tenon_rcache_table table_type;

/* The faulty cache keeps each thread's last region and obeys `invalidate`, but does not notice when memory is
 * unmapped. */
static _Thread_local tenon_region* kept;

static void forget(void* cache, void* address, size_t size) {
    (void)address;
    (void)size;
    if (kept != NULL) release(cache, kept);
    kept = NULL;
}

static tenon_status faulty_acquire(void* cache, void* address, size_t size, tenon_region** region) {
    if (kept == NULL || kept->address != address || kept->size != size) return acquire(cache, address, size, region);
    *region = kept;
    kept = NULL;
    return TENON_OK;
}

static void faulty_release(void* cache, tenon_region* region) {
    forget(cache, NULL, 0);
    kept = region;
}

static void faulty_destroy(void* cache) {
    forget(cache, NULL, 0);
    free(cache);
}

static void plant(table_type* table) {
    table->acquire = faulty_acquire;
    table->release = faulty_release;
    table->invalidate = forget;
    table->destroy = faulty_destroy;
}
#endif

__attribute__((visibility("default"))) const tenon_component* tenon_component_entry(const tenon_host* host) {
    static tenon_component component;
    static table_type table;
    if (getenv("HANG_AT_LOAD") != NULL) pause();
    component = *sound_entry(host);
    table = *(const table_type*)component.table;
    plant(&table);
    component.name = NAME;
    component.table = &table.header;
    return &component;
}
