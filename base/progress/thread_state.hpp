#pragma once

#include <cstdint>

namespace tenon::base {

/// What the runtime knows of the calling thread. It has no destructor, because a Runtime with static storage is
/// destroyed after its thread's thread_local objects.
struct ThreadState {
    std::uint64_t polls = 0;  ///< tells a stream of sends from sends with waits between them
    int open_batches = 0;
    int helping_depth = 0;  ///< tasks that run inside waits, on this stack
    bool in_handler = false;
    bool has_deferred_error = false;
};

// Reaching it costs one instruction. The price is a few bytes of the room that glibc keeps for libraries loaded late.
[[gnu::tls_model("initial-exec")]] inline thread_local constinit ThreadState this_thread;

/// Unique among the threads alive.
inline const void* thread_identity() noexcept { return __builtin_thread_pointer(); }

}  // namespace tenon::base
