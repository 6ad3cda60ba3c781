/* The scheduler framework decides how tasks reach threads. A runtime has one pool. */
#ifndef TENON_MCA_SCHEDULER_H
#define TENON_MCA_SCHEDULER_H

#include <tenon/mca/component.h>

#define TENON_SCHEDULER_MAJOR 1
#define TENON_SCHEDULER_MINOR 0
#define TENON_SCHEDULER_HEADER {sizeof(tenon_scheduler_table), TENON_SCHEDULER_MAJOR, TENON_SCHEDULER_MINOR}

/* The host owns a task, and keeps it alive from `submit` until it is run or withdrawn. */
typedef struct tenon_task tenon_task;
struct tenon_task {
    /* Call it once, with no lock held, and do not touch the task afterwards. It never throws. It may
     * call any entry of the pool but `destroy`. */
    void (*run)(tenon_task* task);
    tenon_task* links[2]; /* the scheduler's own, for its queues */
};

/* Apart from `create` and `destroy`, any thread may call any entry, concurrently. */
typedef struct tenon_scheduler_table {
    tenon_table_header header; /* TENON_SCHEDULER_HEADER */

    /* Required. Sets `*priority` (the highest wins) and returns TENON_OK, or declines. */
    tenon_status (*query)(const tenon_host* host, int32_t* priority);

    /* Required. Makes a pool for `workers` threads, of which the waiting caller is one. The others
     * start on first use. Returns TENON_OK; on any other status the next candidate is tried. */
    tenon_status (*create)(const tenon_host* host, int32_t workers, void** pool);

    /* Required. Stops the threads of an idle pool. */
    void (*destroy)(void* pool);

    /* Required. Queues a task without running it. What the caller wrote before is visible to the task.
     * Returns TENON_OK, or an error if it was not queued. */
    tenon_status (*submit)(void* pool, tenon_task* task);

    /* Required. Runs one queued task on the calling thread and returns TENON_OK, or returns TENON_RETRY
     * if none is queued. Waiting threads call it in their loop, so the second case must be cheap. */
    tenon_status (*run_one)(void* pool);

    /* Required. Returns TENON_OK if no task is queued or running, and TENON_PENDING otherwise. */
    tenon_status (*test_idle)(void* pool);

    /* Optional. Takes back a submitted task, whose waiter is doing its work. Returns TENON_OK if it
     * will now never be run, and otherwise TENON_DECLINED, with no reason needed.
     * Absent: the task stays queued, and returns at once when its turn comes. */
    tenon_status (*withdraw)(void* pool, tenon_task* task);
} tenon_scheduler_table;

#endif
