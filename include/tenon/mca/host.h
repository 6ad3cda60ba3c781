/* The services that the host offers a component. A component links to nothing of Tenon's: it calls the host only
 * through this table. */
#ifndef TENON_MCA_HOST_H
#define TENON_MCA_HOST_H

#include <tenon/mca/parameter.h>
#include <tenon/mca/table.h>

#define TENON_HOST_MAJOR 1
#define TENON_HOST_MINOR 2

enum {
    TENON_LOG_WARNING = 0, /* always printed */
    TENON_LOG_DETAIL = 1   /* printed under mca_verbose */
};

/* This process's position in its job. A "node" is a set of ranks that can share memory. */
typedef struct tenon_job {
    uint32_t struct_size;
    int32_t rank;
    int32_t ranks;
    int32_t local_rank;
    int32_t local_ranks;
    int32_t nodes;
} tenon_job;

struct tenon_region;

/* The object that a wrapper wraps; see TENON_COMPONENT_WRAPS in component.h. */
typedef struct tenon_next {
    uint32_t struct_size;
    const char* name; /* of its component */
    /* The header of the framework's table, which has every entry that takes the object: the host's defaults stand in
     * for those that the component lacks. Call any of them under the entry's own rules, but not `destroy` or `close`.
     */
    const tenon_table_header* table;
    void* object; /* the first argument of those entries */
} tenon_next;

/* Each component of each runtime has a table of its own, valid until all that the component created
 * with it is destroyed. A process may hold several runtimes, so keep the pointer in those objects
 * and never in a global. Any thread may call any service, unless its comment says otherwise. */
typedef struct tenon_host tenon_host;
struct tenon_host {
    tenon_table_header header;
    void* context; /* the host's own */

    /* Writes one line on standard error, prefixed with the component's name. */
    void (*log)(const tenon_host* host, int32_t level, const char* message);

    /* Copies `reason` as the explanation of the status that this thread's current entry is about to
     * return, and returns `status`:   return host->fail(host, TENON_DECLINED, "no card found"); */
    tenon_status (*fail)(const tenon_host* host, tenon_status status, const char* reason);

    /* Reads a parameter: the component's own by its declared name, any other by its full name.
     * Returns TENON_OK, or TENON_ERROR if there is none. Not for use in tenon_component_entry. */
    tenon_status (*parameter)(const tenon_host* host, const char* name, tenon_value* value);

    /* The remaining members need a running job. In tenon_component_entry and in a transport's `prepare_job`, `job`
     * is NULL, and nothing below may be called. Every other entry is called with a job. */
    const tenon_job* job;

    /* --- Topology --- */

    /* The index of `rank` among this node's ranks, or -1 if it runs on another node. */
    int32_t (*local_rank_of)(const tenon_host* host, int32_t rank);

    /* Makes the calling thread the scheduler's worker `index`, from 1 up, and pins it to that worker's
     * CPU unless the rank shares its CPUs. Returns TENON_OK, or TENON_ERROR if it stays unpinned. */
    tenon_status (*bind_worker)(const tenon_host* host, int32_t index);

    /* How far apart the CPUs of two workers are: the closer the cache that they share, the lower the number. It is 0
     * for all when workers are not pinned. */
    int32_t (*worker_distance)(const tenon_host* host, int32_t first, int32_t second);

    /* --- Progress --- */

    /* Sends the messages that this worker's tasks have left in aggregation buffers. It never waits. */
    void (*worker_idle)(const tenon_host* host);

    /* Wakes any threads of `rank` that are asleep in a wait. `rank` is this rank or another on its node. Call this
     * after making visible what they may be waiting for. It costs one load when no thread is asleep. */
    void (*wake)(const tenon_host* host, int32_t rank);

    /* Fails the job, because `rank` is permanently unreachable. Pass -1 if the rank is not known. Every wait then
     * ends with an error that has `reason`, unless another failure came first. It never waits. */
    void (*lose_peer)(const tenon_host* host, int32_t rank, const char* reason);

    /* 1 once the job has failed, for whatever reason, and else 0. */
    int32_t (*has_failed)(const tenon_host* host);

    /* --- Key-value exchange. Keys are private to the component. --- */

    /* Publishes a copy of a value, which is sent only to the ranks that look it up. Call it only in a transport's
     * `open`. Returns TENON_OK or TENON_ERROR. */
    tenon_status (*publish)(const tenon_host* host, const char* key, const void* data, size_t size);

    /* Fetches what `rank` published, after start-up; it may block for a round trip to the launcher. `*size` is the
     * capacity of `data` on entry and the value's length on return. Returns TENON_OK, TENON_NO_MEMORY if the
     * capacity is too small, or TENON_ERROR. */
    tenon_status (*lookup)(const tenon_host* host, int32_t rank, const char* key, void* data, size_t* size);

    /* Gives the data that the calling transport's `prepare_job` has made for this job. The data is valid as long as
     * this table is. Returns TENON_OK, or TENON_ERROR with the reason from `prepare_job` if there is no data. */
    tenon_status (*job_blob)(const tenon_host* host, const void** data, size_t* size);

    /* --- Node memory: shared by this node's ranks, private to the job, and gone with it. --- */

    /* Maps the component's area called `name`, which the first rank to ask creates; all must give
     * the same size. It is page-aligned, reads as zeros, and stays mapped as long as this table is
     * valid. A child of fork() does not inherit it. It costs only address space until committed.
     * Returns TENON_OK, TENON_NO_MEMORY or TENON_ERROR. */
    tenon_status (*map_node_memory)(const tenon_host* host, const char* name, size_t size, void** address);

    /* Allocates memory for the pages that the range touches, for all ranks. Some rank must have committed a page
     * before any reads or writes it. Returns TENON_OK or TENON_NO_MEMORY. */
    tenon_status (*commit_node_memory)(const tenon_host* host, void* address, size_t size);

    /* Frees the memory of whole pages. They read as zeros when next committed. */
    void (*decommit_node_memory)(const tenon_host* host, void* address, size_t size);

    /* --- The registration cache of the calling transport, after its `open`. See rcache.h. --- */

    tenon_status (*acquire_region)(const tenon_host* host, void* address, size_t size, struct tenon_region** region);
    void (*release_region)(const tenon_host* host, struct tenon_region* region);

    /* --- Extensions. Not for transports and rcaches. --- */

    /* Asks the job's transports, best first, for an extension. The table stays valid until all that the
     * caller has created is destroyed. Returns TENON_OK, or TENON_DECLINED if none has it. */
    tenon_status (*find_extension)(const tenon_host* host, const char* name, uint16_t major,
                                   const tenon_table_header** table);

    /* --- Since 1.1 --- */

    /* Returns 1 if `rank` is stopped by a signal or a debugger. It also returns 1 if the rank's machine is up and
     * none of the ranks that could report on it is running. Otherwise it returns 0, also if that machine is
     * unreachable. Call this before you give up on a rank that does not respond. It may block for two seconds. */
    int32_t (*may_be_stopped)(const tenon_host* host, int32_t rank);

    /* --- Since 1.2 --- */

    /* Gives what the calling wrapper wraps, which stays valid until the wrapper's own object is destroyed. Call it only
     * in `create` or `open`, on that thread. A barrier or coll uses its child instead. Returns TENON_OK or TENON_ERROR.
     */
    tenon_status (*next)(const tenon_host* host, const tenon_next** next);
};

#endif
