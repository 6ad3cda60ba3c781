#pragma once

#include <cstdint>
#include <vector>

struct tenon_task;

namespace tenon::base {

class FlowControl;
class ZeroCopySend;
struct Trampoline;

/// The runtime's state for the calling thread. It has no destructor, because a Runtime with static storage is destroyed
/// after its thread's thread_local objects.
struct ThreadState {
    std::uint64_t polls = 0;                 ///< sends with no poll between them are candidates for aggregation
    int open_batches = 0;                    ///< this thread's entries in the Aggregator's list
    bool has_shared_batches = false;         ///< its operations may be waiting in a SharedBatch
    bool in_handler = false;                 ///< it is running a mailbox handler, and so must not block
    bool is_background = false;              ///< it is the ticker or the progress thread
    ZeroCopySend* zero_copy_send = nullptr;  ///< its blocked zero-copy send, if any
    FlowControl* relay = nullptr;            ///< of the mailbox whose message or call it is serving, if any

    /// The depth of the running task, or 0 outside tasks. A task that runs above another on one stack counts as deeper.
    std::uint32_t depth = 0;
    std::uint64_t lineage = 0;                    ///< of the running task; see lineage.hpp
    std::uint8_t spawns = 0;                      ///< gives sibling tasks different lineages
    int helping = 0;                              ///< how many tasks on this stack were started by waits
    int most_helping = 32;                        ///< once `helping` reaches this, a wait starts only deeper tasks
    bool is_exclusive = false;                    ///< an RPC of a serial procedure is running on this stack
    unsigned helps = 0;                           ///< for alternating between incoming RPCs and tasks
    int worker = 0;                               ///< its index in `pool`
    const void* pool = nullptr;                   ///< the TaskPool of a worker; null on other threads
    Trampoline* trampoline = nullptr;             ///< set while TaskPool::resume runs a coroutine
    std::vector<tenon_task*>* drained = nullptr;  ///< while set, tasks are collected here and do not run

    /// Once the stack has grown below this address, tasks run on a spare stack. UINTPTR_MAX until it has been computed.
    std::uintptr_t stack_floor = UINTPTR_MAX;
    int spare_stacks = 0;  ///< how many it is using

    std::uint64_t steps = 0;       ///< waits begun and tasks run; constant while the thread is idle
    std::uint64_t transfers = 0;   ///< waits for a put, get or flush, which `steps` leaves out
    std::uint64_t loop_polls = 0;  ///< the program's own calls of `poll` and `ready`

    const void* last_own_read = nullptr;  ///< see RemoteMemory::note_own_read
    std::uint64_t last_own_value = 0;
    unsigned own_reads = 0;
};

/// With this TLS model an access costs one instruction. The price is a few bytes of the static TLS space that glibc
/// reserves for libraries loaded by dlopen.
[[gnu::tls_model("initial-exec")]] inline thread_local constinit ThreadState this_thread;

/// Identifies the calling thread among the threads that are alive.
inline const void* thread_identity() noexcept { return __builtin_thread_pointer(); }

}  // namespace tenon::base
