#pragma once

namespace tenon::base {

/// Arranges to learn the status that is passed to exit() before any object with static storage is destroyed.
void watch_for_exit();

bool is_exiting();
bool is_exiting_with_failure();

/// Makes this process exit with 1 where it would have exited with 0. It is for a fault that no call is left to throw.
/// The program runs to its end, and so do its exit handlers.
void fail_at_exit() noexcept;

}  // namespace tenon::base
