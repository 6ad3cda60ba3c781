// Lets a shutdown continue in the background after the Runtime's destructor has returned. The program can then reach
// exit(), which reveals whether this rank has failed.
#pragma once

#include <functional>

namespace tenon::base {

/// Runs `finish` on a new thread, which the process joins when it exits. If the exit status is not 0, the exiting
/// thread first calls `interrupt`, which must make `finish` return.
void defer_shutdown(std::function<void()> finish, std::function<void()> interrupt);

/// Returns when all deferred shutdowns have finished. A new Runtime calls this first, because all ranks must make their
/// fences at the launcher in the same order. With a `status` other than 0 it interrupts them, as `exit` does.
void await_deferred_shutdowns(int status = 0);

/// For a new Runtime that makes no such fence, and whose ranks may be what the others are waiting for. It frees the
/// memory and ports of the shutdowns that finish within a second.
void await_deferred_shutdowns_briefly();

}  // namespace tenon::base
