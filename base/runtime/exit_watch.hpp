#pragma once

namespace tenon::base {

/// Arranges to learn the status that is passed to exit() before any object with static storage is destroyed.
void watch_for_exit();

bool is_exiting_with_failure();

}  // namespace tenon::base
