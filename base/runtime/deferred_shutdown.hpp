// Shutdowns that go on after their Runtime's destructor has returned, so that the process can show its exit status.
#pragma once

#include <functional>

namespace tenon::base {

/// Runs `finish` on a thread of its own, which the process waits for as it exits. If the status is not 0, the exiting
/// thread first calls `interrupt`, which must make `finish` return.
void defer_shutdown(std::function<void()> finish, std::function<void()> interrupt);

/// Returns when all have finished. A new Runtime must not start before, since the ranks meet in one order.
void await_deferred_shutdowns();

}  // namespace tenon::base
