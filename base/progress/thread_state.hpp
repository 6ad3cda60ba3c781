#pragma once

#include <cstdint>

namespace tenon::base {

class Loan;

/// What the runtime knows of the calling thread. It has no destructor, because a Runtime with static storage is
/// destroyed after its thread's thread_local objects.
struct ThreadState {
    std::uint64_t polls = 0;  ///< tells a stream of sends from sends with waits between them
    int open_batches = 0;
    int task_level = 0;  ///< of the task that is running: 1 if the program spawned it, 2 if such a task did, 0 for none
    int least_helped = 0;  ///< the lowest level of a task that the current wait may run
    int refusals = 0;      ///< of tasks below it
    bool in_handler = false;
    Loan* loan = nullptr;
    std::uintptr_t stack_floor = 0;  ///< a wait below it runs no more tasks; 0 until it is needed
};

// Reaching it costs one instruction. The price is a few bytes of the room that glibc keeps for libraries loaded late.
[[gnu::tls_model("initial-exec")]] inline thread_local constinit ThreadState this_thread;

/// Unique among the threads alive.
inline const void* thread_identity() noexcept { return __builtin_thread_pointer(); }

}  // namespace tenon::base
