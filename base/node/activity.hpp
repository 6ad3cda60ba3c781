#pragma once

#include <cstdint>

namespace tenon::base {

/// What a thread is waiting for. The engine chooses its way of waiting by this, and stall reports name it.
enum class Activity : std::uint8_t {
    none,
    barrier,
    collective,
    fence_epoch,
    drain,
    room,      ///< for space in a mailbox's send queue
    transfer,  ///< for an RMA operation or a zero-copy send to complete
    send,
    receive,
    probe,
    memory,     ///< in wait_until on symmetric memory
    condition,  ///< in Runtime::wait_until
    file,
    future,
    call,  ///< for the reply to an RPC
    mutex,
    tasks,       ///< on a thread of Tenon's, for the tasks that are suspended on it
    closing,     ///< for the running calls of a procedure that is being destroyed
    retirement,  ///< in Runtime::retire_workers
    shutdown
};

constexpr const char* name_of(Activity activity) {
    switch (activity) {
        case Activity::none: return "a poll";
        case Activity::barrier: return "a barrier";
        case Activity::collective:
        case Activity::fence_epoch: return "a collective";
        case Activity::drain: return "a drain";
        case Activity::room:
        case Activity::send: return "a send";
        case Activity::receive: return "a receive";
        case Activity::probe: return "a probe";
        case Activity::transfer: return "a put, get or flush";
        case Activity::memory:
        case Activity::condition: return "wait_until";
        case Activity::file: return "a wait for a file, or for another job's build";
        case Activity::future: return "Future::get";
        case Activity::call: return "a remote call";
        case Activity::mutex: return "Mutex::lock";
        case Activity::tasks: return "a suspended task";
        case Activity::closing: return "the calls of a procedure that is being destroyed";
        case Activity::retirement: return "retire_workers";
        case Activity::shutdown: break;
    }
    return "the shutdown";
}

}  // namespace tenon::base
