#pragma once

#include <chrono>
#include <cstdint>

struct tenon_task;

namespace tenon::detail {
class WaitMonitor;
}

namespace tenon::base {

class Carrier;
class Fiber;
class FlowControl;
class TaskPool;
class ZeroCopySend;
struct Trampoline;

/// A task that has begun on a stack, and has not ended. Only `get` starts one on top of another.
struct RunningTask {
    const RunningTask* outer;
    TaskPool* pool;
    const void* state;    ///< its FutureState; null for a resumed coroutine
    std::uint32_t depth;  ///< as in tenon_task
};

/// A coroutine or a job for which a stack stands in while it waits for what that depends on. See AwaitChain.
struct FollowedFuture {
    const FollowedFuture* outer;
    const void* state;
};

/// The part of a thread's state that belongs to the stack on which it runs. A Fiber swaps it at each switch.
struct StackState {
    Fiber* fiber = nullptr;                    ///< null on the thread's own stack
    const RunningTask* task = nullptr;         ///< the innermost; null outside tasks
    const FollowedFuture* followed = nullptr;  ///< the innermost, if any
    Trampoline* trampoline = nullptr;          ///< set while TaskPool::resume runs a coroutine
    const void* procedure = nullptr;           ///< the RpcHandler whose function it is in, if any
    FlowControl* relay = nullptr;              ///< of the mailbox whose message or call it is serving, if any
    ZeroCopySend* zero_copy_send = nullptr;    ///< its blocked zero-copy send, if any
    std::uintptr_t stack_bottom = 0;           ///< the lowest usable address; 0 until `watch_own_stack`
    std::uintptr_t stack_middle = UINTPTR_MAX;
    int track = 0;    ///< of its events in a trace; 0 stands for the thread's
    int mutexes = 0;  ///< how many of tenon::Mutex it holds
};

/// The runtime's state for the calling thread. It has no destructor, because a Runtime with static storage is destroyed
/// after its thread's thread_local objects.
struct ThreadState : StackState {
    std::uint64_t polls = 0;          ///< sends with no poll between them are candidates for aggregation
    int open_batches = 0;             ///< this thread's entries in the Aggregator's list
    bool has_shared_batches = false;  ///< its operations may be waiting in a SharedBatch
    bool in_handler = false;          ///< it is running a mailbox handler, and so must not block
    bool is_background = false;       ///< it is the ticker or the progress thread

    detail::WaitMonitor* monitor = nullptr;  ///< the innermost, if any

    int worker = 0;                ///< its index in `pool`
    const void* pool = nullptr;    ///< the TaskPool of a worker; null on other threads
    Carrier* carrier = nullptr;    ///< set while it runs fibers
    const void* lender = nullptr;  ///< on a Deputy, the thread of its latest turn
    tenon_task** taken = nullptr;  ///< while set, a task that the scheduler runs is stored here instead
    unsigned picks = 0;            ///< for alternating between incoming RPCs and tasks
    int* errno_address = nullptr;  ///< set by `watch_own_stack`; it spares each task a call into the C library

    std::uint64_t steps = 0;       ///< waits begun and tasks run; constant while the thread is idle
    std::uint64_t transfers = 0;   ///< waits for a put, get or flush, which `steps` leaves out
    std::uint64_t loop_polls = 0;  ///< the program's own calls of `poll` and `ready`

    /// See AwaitChain::is_spinning_on.
    unsigned failed_tests = 0;
    std::chrono::steady_clock::time_point testing_since;
    std::chrono::steady_clock::time_point last_timed_test;

    const void* last_own_read = nullptr;  ///< see RemoteMemory::note_own_read
    std::uint64_t last_own_value = 0;
    unsigned own_reads = 0;
};

/// With this TLS model an access costs one instruction. The price is a few bytes of the static TLS space that glibc
/// reserves for libraries loaded by dlopen.
[[gnu::tls_model("initial-exec")]] inline thread_local constinit ThreadState this_thread;

/// Identifies the calling thread among the threads that are alive.
inline const void* thread_identity() noexcept { return __builtin_thread_pointer(); }

/// Identifies the stack on which the caller runs, among those that are in use.
inline const void* stack_identity() noexcept {
    return this_thread.fiber != nullptr ? this_thread.fiber : thread_identity();
}

inline bool is_in_task() noexcept { return this_thread.task != nullptr; }

}  // namespace tenon::base
