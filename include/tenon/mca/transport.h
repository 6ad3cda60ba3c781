/* The transport framework decides how bytes and atomics reach a peer. Each peer gets the first open transport that
 * can connect to it. No entry ever waits for a peer. Messages are ordered; puts, gets and atomics are not. */
#ifndef TENON_MCA_TRANSPORT_H
#define TENON_MCA_TRANSPORT_H

#include <tenon/mca/component.h>
#include <tenon/mca/rcache.h>

#define TENON_TRANSPORT_MAJOR 1
#define TENON_TRANSPORT_MINOR 1
#define TENON_TRANSPORT_HEADER {sizeof(tenon_transport_table), TENON_TRANSPORT_MAJOR, TENON_TRANSPORT_MINOR}

enum {
    /* The transport can reach ranks on other nodes. The host then aggregates small puts and atomics into messages. */
    TENON_TRANSPORT_CROSSES_NODES = 1,
    /* `connect` declines no rank of this node, and with the flag above no rank at all. The host then
     * does not open later transports that it has no use for. */
    TENON_TRANSPORT_REACHES_ALL = 2,
    /* `atomic` is atomic also against the target CPU's own instructions. Without this flag, the host never calls
     * `atomic`. */
    TENON_TRANSPORT_COHERENT_ATOMICS = 4,
    /* Registering memory costs almost nothing, so by default no registration is cached. */
    TENON_TRANSPORT_FREE_REGISTRATION = 8
};

/* What `open` declares. The host zeroes it and sets `struct_size`; write nothing beyond that. */
typedef struct tenon_transport_traits {
    uint32_t struct_size;
    uint32_t flags;
    size_t largest_message; /* of `send`: at least 1024, and equal on all ranks */
    /* Up to this size an eager message is faster than a rendezvous (an RTS and a `get`); 0 if unknown. */
    size_t eager_size;
    /* Since 1.1. The most data that `send_data` takes with an announcement; equal on all ranks. */
    size_t largest_announced;
} tenon_transport_traits;

typedef struct tenon_message {
    int32_t source;
    uint64_t tag;
    const void* data;
    size_t size;
} tenon_message;

/* A peer's registered region, as `attach` makes it accessible to this rank. */
typedef struct tenon_remote {
    void* handle; /* the transport's own */
    /* The region's start in this address space, or NULL. If it is not NULL, the host uses plain loads, stores and
     * CPU atomics in place of `put`, `get` and `atomic`. */
    void* mapped;
} tenon_remote;

/* An entry that takes a completion returns one of these:
 *   TENON_OK       The operation is complete already, and `done` is not called.
 *   TENON_PENDING  `done` is called once, from any thread, maybe before the entry returns. The caller keeps the
 *                  completion and all buffers until then.
 *   TENON_RETRY or TENON_ERROR.
 * `done` calls none of the transport's entries. */
typedef struct tenon_completion tenon_completion;
struct tenon_completion {
    void (*done)(tenon_completion* completion, tenon_status status);
};

enum {
    TENON_ATOMIC_ADD = 0, /* wraps around */
    TENON_ATOMIC_BIT_AND = 1,
    TENON_ATOMIC_BIT_OR = 2,
    TENON_ATOMIC_BIT_XOR = 3,
    TENON_ATOMIC_EXCHANGE = 4,
    TENON_ATOMIC_COMPARE_EXCHANGE = 5
};

/* Values of a 4-byte word are in the low half, and their upper half is 0. That holds for `operand` and `expected`, and
 * for `*previous` both on entry and when the atomic is complete. So do not extend a sign. */
typedef struct tenon_atomic {
    uint32_t operation;
    uint32_t width; /* 4 or 8 bytes; the word is aligned to it */
    uint64_t operand;
    uint64_t expected;  /* for TENON_ATOMIC_COMPARE_EXCHANGE */
    uint64_t* previous; /* receives the old value; NULL, with any operation, if that is not wanted */
} tenon_atomic;

typedef struct tenon_transport_table {
    tenon_table_header header; /* TENON_TRANSPORT_HEADER */

    /* Required. Sets `*priority` (the highest is tried first) and returns TENON_OK, or declines. */
    tenon_status (*query)(const tenon_host* host, int32_t* priority);

    /* Required. Opens the transport and publishes its address. Returns TENON_OK. If any rank returns another status,
     * no rank uses the transport. */
    tenon_status (*open)(const tenon_host* host, tenon_transport_traits* traits, void** transport);

    /* Required. Frees everything, endpoints and reserved memory too. No other call is running, and
     * no region is registered or attached. Peers may have gone already. */
    void (*close)(void* transport);

    /* Required; one thread at a time. Makes the endpoint for `rank`, which may be this one, on first
     * use. Returns TENON_OK, TENON_DECLINED if the rank is out of reach, or an error. */
    tenon_status (*connect)(void* transport, int32_t rank, void** endpoint);

    /* --- Messages --- */

    /* Required; one thread at a time for each endpoint. Copies the message, which then reaches the peer once, whole
     * and in order, and wakes the peer: through the descriptor of `prepare_sleep`, or else, unless the transport
     * crosses nodes, through the host's `wake`. Returns TENON_OK, TENON_RETRY or an error. After TENON_RETRY nobody
     * needs to wake the sender: the host goes on calling `receive`, and tries again at intervals, maybe with another
     * message. */
    tenon_status (*send)(void* transport, void* endpoint, uint64_t tag, const void* data, size_t size);

    /* Required; one thread at a time, and often: it is also where operations make progress. Returns TENON_OK and a
     * message whose data is valid until `consume`, TENON_RETRY, or an error. In place of TENON_RETRY it may return
     * TENON_PENDING if it has done other work, such as serving another rank's get: the host then polls for longer
     * before it sleeps. */
    tenon_status (*receive)(void* transport, tenon_message* message);

    /* Required. Frees the message last received; called before the next `receive`, on its thread. */
    void (*consume)(void* transport);

    /* --- Memory. Any thread, concurrently. Offsets count from the region's start. ---
     * The next six are optional, all or none. Absent: the host sends puts and gets as messages. */

    /* Registers existing memory, so that peers can read and write it. Returns TENON_OK, TENON_DECLINED for memory
     * that they cannot reach, TENON_NO_MEMORY if too much is registered (after either the host copies through
     * messages), or an error. */
    tenon_status (*register_region)(void* transport, tenon_region* region);
    void (*deregister_region)(void* transport, tenon_region* region);

    /* Unpacks a remote key from the endpoint's rank into `remote`. The caller owns the key's bytes. Returns
     * TENON_OK, TENON_DECLINED as `register_region` does, or an error. */
    tenon_status (*attach)(void* transport, void* endpoint, const void* key, size_t key_size, tenon_remote* remote);
    void (*detach)(void* transport, tenon_remote* remote);

    /* `put` is complete when `source` may be reused, and `get` when `target` is filled. Sizes have no
     * limit, and the local buffer is any memory: to register it, use the host's `acquire_region`.
     * After TENON_DECLINED the host copies through messages. */
    tenon_status (*put)(void* transport, const tenon_remote* remote, uint64_t offset, const void* source, size_t size,
                        tenon_completion* completion);
    tenon_status (*get)(void* transport, const tenon_remote* remote, uint64_t offset, void* target, size_t size,
                        tenon_completion* completion);

    /* Optional. Complete when `previous` is written. If that is NULL, it may complete before it has taken effect, as a
     * put may. Absent, or after TENON_DECLINED for an operation that the transport lacks: the host sends the atomic as
     * a message, and the target's CPU carries it out. */
    tenon_status (*atomic)(void* transport, const tenon_remote* remote, uint64_t offset, const tenon_atomic* atomic,
                           tenon_completion* completion);

    /* Optional. Complete when every put and atomic begun before it has taken effect at the endpoint,
     * or at all endpoints if that is NULL. Absent: a put or atomic must not complete until it has
     * taken effect at its target, and the host waits for those completions instead. */
    tenon_status (*flush)(void* transport, void* endpoint, tenon_completion* completion);

    /* Optional, all three or none. `reserve` is called at most once, after `open`, to reserve page-aligned address
     * space that holds the symmetric heap; `size` is equal on a node's ranks. `commit` allocates memory for whole
     * pages: committed pages keep their contents, and the others read as zeros. `decommit` frees whole pages. They
     * return TENON_OK or an error. Absent: the heap is the host's own private memory. */
    tenon_status (*reserve)(void* transport, size_t size, void** address);
    tenon_status (*commit)(void* transport, void* address, size_t size);
    void (*decommit)(void* transport, void* address, size_t size);

    /* --- Progress. While the program does not poll, the host's progress thread calls `receive`. --- */

    /* Optional; from the progress thread, concurrently with other calls. Returns TENON_OK and a descriptor, the
     * transport's own, that turns readable when `receive` next has anything to do; TENON_RETRY if `receive` has work
     * already; or an error. Absent, or after TENON_DECLINED, which needs no reason: the thread polls every
     * millisecond. */
    tenon_status (*prepare_sleep)(void* transport, int* descriptor);

    /* Optional; any thread, concurrently, and maybe more than once. Called when the job is over. Once it returns, no
     * pending operation touches its buffers or completes, and the transport has released every region that it has from
     * the host's `acquire_region`. The host still deregisters and detaches its own. Every entry that may return
     * TENON_RETRY then returns it, or TENON_DECLINED where that is allowed. Absent: nothing is ever pending. */
    void (*halt)(void* transport);

    /* --- Before the job --- */

    /* Optional. Makes what all ranks need before `open`, such as a key or a segment's name, for the host's
     * `job_blob`. `tenon run` calls it once before it starts the ranks; under another launcher, rank 0 calls it. The
     * transport might not be chosen, so this entry must acquire no resource. `*size` is the capacity of `blob` on
     * entry, at least 4096 bytes, and its length on return. Returns TENON_OK or an error. Absent: there is no blob. */
    tenon_status (*prepare_job)(const tenon_host* host, void* blob, size_t* size);

    /* --- For other components --- */

    /* Optional; any thread, concurrently. A table of the vendor's own design, such as one for a card's barriers,
     * that is valid until `close`; or NULL if there is none of that name and major. Begin the name with the vendor's
     * name. When an operation begun through that table is complete, the transport wakes the rank, through the host's
     * `wake` or the descriptor of `prepare_sleep`. Absent: there are none. */
    const tenon_table_header* (*extension)(void* transport, const char* name, uint16_t major);

    /* --- Since 1.1. Large messages without RDMA. Any thread, concurrently. ---
     * Optional, all three or none. They move data from a buffer of the sender's to one of the receiver's. The two are
     * matched by the sender's `id`, which is below 2^63, and have the same size, which is not 0. The endpoint is never
     * this rank's own. None of them returns TENON_RETRY: after `halt`, an operation stays pending. Absent: the receiver
     * of a large message fetches it with `get`. */

    /* Complete when `data` may be reused. With an `announcement`, it also sends that as `send` does, under the same
     * rule for threads, and the receiver's transport keeps the data until `receive_data` names it. Without one, the
     * receiver has called `receive_data` already, and the data is dropped if that has been cancelled. */
    tenon_status (*send_data)(void* transport, void* endpoint, const tenon_message* announcement, uint64_t id,
                              const void* data, size_t size, tenon_completion* completion);

    /* Complete when `target` is filled. For announced data it is called after the announcement has been received. If
     * `target` is then NULL, it drops the data, ignores `completion` and returns TENON_OK. */
    tenon_status (*receive_data)(void* transport, void* endpoint, uint64_t id, void* target, size_t size,
                                 tenon_completion* completion);

    /* Cancels the operation of either entry that has this completion, if it is still pending. Once it returns, the
     * operation does not touch its buffer, and its `done` neither runs nor will. Announced data still arrives whole. */
    void (*cancel_data)(void* transport, void* endpoint, tenon_completion* completion);
} tenon_transport_table;

#endif
