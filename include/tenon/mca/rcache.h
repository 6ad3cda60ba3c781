/* The rcache framework decides how long a transport's memory registrations live. */
#ifndef TENON_MCA_RCACHE_H
#define TENON_MCA_RCACHE_H

#include <tenon/mca/component.h>

#define TENON_RCACHE_MAJOR 1
#define TENON_RCACHE_MINOR 1
#define TENON_RCACHE_HEADER {sizeof(tenon_rcache_table), TENON_RCACHE_MAJOR, TENON_RCACHE_MINOR}

/* Registered memory. Whoever registers sets `address` and `size`; the transport fills in the rest,
 * which it owns until the region is deregistered. The structure itself may be copied meanwhile. */
typedef struct tenon_region {
    void* address;
    size_t size;
    void* handle;    /* the transport's own */
    const void* key; /* the remote key, which a peer passes to `attach` */
    size_t key_size;
} tenon_region;

/* How a cache calls its transport. Both calls are safe from any thread, and behave as the transport's entries of the
 * same names. */
typedef struct tenon_registrar {
    void* transport;
    tenon_status (*register_region)(void* transport, tenon_region* region);
    void (*deregister_region)(void* transport, tenon_region* region);
} tenon_registrar;

/* Counts since the cache was created. The host zeroes the struct and sets `struct_size`; write nothing beyond that. */
typedef struct tenon_rcache_counters {
    uint32_t struct_size;
    uint64_t hits;          /* calls of `acquire` that gave an earlier registration */
    uint64_t misses;        /* calls of `acquire` that made a registration */
    uint64_t evictions;     /* regions dropped to make room */
    uint64_t invalidations; /* regions dropped because their memory has changed, or by `invalidate` */
} tenon_rcache_counters;

typedef struct tenon_rcache_table {
    tenon_table_header header; /* TENON_RCACHE_HEADER */

    /* Required. Sets `*priority` (the highest wins) and returns TENON_OK, or declines. */
    tenon_status (*query)(const tenon_host* host, int32_t* priority);

    /* Required. Makes the cache of one transport. `registrar` outlives it.
     * Returns TENON_OK; on any other status the next candidate is tried. */
    tenon_status (*create)(const tenon_host* host, const tenon_registrar* registrar, void** cache);

    /* Required. Deregisters all that is left. No region is in use, and no other call is running. */
    void (*destroy)(void* cache);

    /* Required; any thread, concurrently. Gives a region that covers the range as it is mapped now, and may cover
     * more of what is mapped. Its members are as the registrar left them. The cache owns it; it stays valid until its
     * `release`. A size of 0 may be refused.
     *
     * A registration pins pages, so keep it after its release only if you learn of every change to those pages. The
     * pages of a file or of shared memory can be replaced through a descriptor, or by another process, with no event
     * in this process. A cache may leave it to the program to call `invalidate`, but only if the user has set its
     * parameter `monitor` to `none`.
     *
     * Returns TENON_OK, or the registrar's status. After TENON_NO_MEMORY a cache may deregister regions that are not
     * in use and try again, but it need not. */
    tenon_status (*acquire)(void* cache, void* address, size_t size, tenon_region** region);

    /* Required; any thread, concurrently. Ends one use of a region. */
    void (*release)(void* cache, tenon_region* region);

    /* Optional; any thread, concurrently. No later `acquire` may return a region made before this
     * call that overlaps the range. One that is in use stays valid until its `release`. Absent: the
     * cache keeps nothing after its last release. */
    void (*invalidate)(void* cache, void* address, size_t size);

    /* Optional; any thread, concurrently. Absent: all counts are 0. */
    void (*counters)(void* cache, tenon_rcache_counters* counts);

    /* Optional, since 1.1; any thread, concurrently. The host manages the range, as it does symmetric
     * memory: until `destroy`, it calls `invalidate` for any pages there that change, before they are
     * next acquired. So the cache may keep their regions without watching them. Absent: the range is
     * treated as any other. */
    void (*manage)(void* cache, void* address, size_t size);
} tenon_rcache_table;

#endif
