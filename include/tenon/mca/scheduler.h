/* The scheduler framework decides how tasks reach threads. A runtime has one pool. Its workers are numbered: worker
 * 0 stands for all the program's own threads, and the others are the pool's threads. */
#ifndef TENON_MCA_SCHEDULER_H
#define TENON_MCA_SCHEDULER_H

#include <tenon/mca/component.h>

#define TENON_SCHEDULER_MAJOR 1
#define TENON_SCHEDULER_MINOR 0
#define TENON_SCHEDULER_HEADER {sizeof(tenon_scheduler_table), TENON_SCHEDULER_MAJOR, TENON_SCHEDULER_MINOR}

/* The host owns a task, and keeps it alive from `submit` until it is run or withdrawn. */
typedef struct tenon_task tenon_task;
struct tenon_task {
    /* The scheduler calls this once for each `submit`, with no lock held, and must not touch the task afterwards. It
     * never throws. It may call any entry of the pool but `stop` and `destroy`. If the task blocks, the call lasts
     * until it has ended, and the host takes further tasks for that thread through `run_one`. */
    void (*run)(tenon_task* task);

    /* At least 1, and greater than the depth of the task that spawned this one. */
    uint32_t depth;

    /* `place` and `links` are for the scheduler to use in its queues, and it leaves the other members as they are. A
     * task that is submitted again still has what the scheduler left in these two. */
    uint32_t place;
    tenon_task* links[2];

    /* Always 0. */
    uint64_t lineage;
};

/* Says which tasks `run_one` may begin. The host's filter is always all zeros, which lets every task pass, so a
 * scheduler may ignore it. */
typedef struct tenon_task_filter {
    uint32_t least_depth;
    uint64_t lineage_mask; /* 0 if `least_depth` is 0 */
    uint64_t lineage;
} tenon_task_filter;

static inline int tenon_task_passes(const tenon_task* task, const tenon_task_filter* filter) {
    return task->depth >= filter->least_depth && (task->lineage & filter->lineage_mask) == filter->lineage;
}

/* The host zeroes it and sets `struct_size`; write nothing beyond that. */
typedef struct tenon_worker_counters {
    uint32_t struct_size;
    uint64_t stolen; /* tasks that it has taken from another worker's queue */
    uint64_t slept;  /* times that it has gone to sleep */
} tenon_worker_counters;

/* Apart from `create` and `destroy`, any thread may call any entry, concurrently. */
typedef struct tenon_scheduler_table {
    tenon_table_header header; /* TENON_SCHEDULER_HEADER */

    /* Required. Sets `*priority` (the highest wins) and returns TENON_OK, or declines. */
    tenon_status (*query)(const tenon_host* host, int32_t* priority);

    /* Required. Makes a pool of `*workers` workers, and may lower that number. Its threads start on
     * first use. Each calls the host's `bind_worker` first, and `worker_idle` whenever it runs out of
     * tasks. No two are the same worker at once. Returns TENON_OK; on any other status the next candidate is tried. */
    tenon_status (*create)(const tenon_host* host, int32_t* workers, void** pool);

    /* Required. Frees an idle pool. Its threads end, or at least call the host no more. */
    void (*destroy)(void* pool);

    /* Required. Queues a task without running it. What the caller wrote before is visible to the task. No task may
     * stay queued while a worker sleeps, or be starved by newer tasks. Returns TENON_OK, or an error if it was not
     * queued. */
    tenon_status (*submit)(void* pool, tenon_task* task);

    /* Required. Runs one queued task on the calling thread and returns TENON_OK, or returns TENON_RETRY if none is
     * queued. Waiting threads call it in their loop, so finding nothing must be cheap. */
    tenon_status (*run_one)(void* pool, const tenon_task_filter* filter);

    /* Required. Returns TENON_OK if no task is queued or running, and TENON_PENDING otherwise. */
    tenon_status (*test_idle)(void* pool);

    /* Optional. Takes back a task that was submitted, for its waiter to run. Returns TENON_OK if it was still
     * queued, wherever that was, and the scheduler must not touch it afterwards. Otherwise it returns TENON_DECLINED,
     * with no reason needed: the task may be running, have run, or have been withdrawn. The host keeps the task alive
     * during the call, but another thread may be submitting it again. Absent: the waiter still runs the task's work.
     * The task stays queued, and its `run` returns at once when the scheduler calls it. */
    tenon_status (*withdraw)(void* pool, tenon_task* task);

    /* Optional. Returns when the pool's threads have run out of tasks and ended. The next task starts them again. So
     * does a task that is submitted during the call, unless they run it before they end. Absent: they stay until
     * `destroy`. */
    void (*stop)(void* pool);

    /* Optional. What one worker has done so far. Absent: zeros. */
    void (*counters)(void* pool, int32_t worker, tenon_worker_counters* counts);
} tenon_scheduler_table;

#endif
