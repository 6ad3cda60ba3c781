// Lets the shutdown find out, and change, the status with which the process is exiting.
#pragma once

namespace tenon::base {

/// Arranges for the status passed to exit() to be recorded before any object with static storage is destroyed.
void watch_for_exit();

bool is_exiting();
bool is_exiting_with_failure();

/// Makes this process exit with 1 where it would have exited with 0. Use it for an error that no later call can throw.
/// The program still runs to its end, and so do its exit handlers.
void fail_at_exit() noexcept;

}  // namespace tenon::base
