#pragma once

#include <cstdint>
#include <vector>

struct tenon_task;

namespace tenon::base {

class Loan;
struct Trampoline;

/// What the runtime knows of the calling thread. It has no destructor, because a Runtime with static storage is
/// destroyed after its thread's thread_local objects.
struct ThreadState {
    std::uint64_t polls = 0;  ///< tells a stream of sends from sends with waits between them
    int open_batches = 0;
    bool has_gathered_writes = false;  ///< puts or atomics of its own may be waiting in a batch
    bool in_handler = false;
    Loan* loan = nullptr;

    /// The depth of the running task, or 0 for none. A task that runs on top of another counts as deeper than that one.
    std::uint32_t depth = 0;
    std::uint64_t lineage = 0;  ///< of the running task
    std::uint8_t spawns = 0;
    int helping = 0;             ///< tasks on this stack that waits have begun
    int most_helping = 32;       ///< beyond it, a wait begins only deeper tasks
    bool is_exclusive = false;   ///< a call on this stack keeps others of its procedure waiting
    unsigned helps = 0;          ///< for taking turns between calls and tasks
    int worker = 0;              ///< of `pool`
    const void* pool = nullptr;  ///< null on a thread of the program's
    Trampoline* relay = nullptr;
    std::vector<tenon_task*>* harvest = nullptr;  ///< while it is set, tasks go there instead of running

    /// Tasks below it get another stack. It is the highest value until it is known.
    std::uintptr_t stack_floor = UINTPTR_MAX;
    int spare_stacks = 0;

    std::uint64_t steps = 0;       ///< waits begun and tasks run; it stands still while the thread is idle
    std::uint64_t transfers = 0;   ///< waits for a put, get or flush, which `steps` leaves out
    std::uint64_t loop_polls = 0;  ///< the program's own calls of `poll` and `ready`
};

// Reaching it costs one instruction. The price is a few bytes of the room that glibc keeps for libraries loaded late.
[[gnu::tls_model("initial-exec")]] inline thread_local constinit ThreadState this_thread;

/// Unique among the threads alive.
inline const void* thread_identity() noexcept { return __builtin_thread_pointer(); }

}  // namespace tenon::base
