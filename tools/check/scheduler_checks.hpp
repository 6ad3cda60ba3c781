// Conformance checks of a scheduler, through the API. Each returns this rank's error message, or an empty string.
#pragma once

#include <tenon/runtime.hpp>

#include <string>

namespace tenon::check {

/// Several threads spawn tasks that spawn more, and wait for some of them. Each runs once, and is counted once.
std::string check_each_task_runs_once(Runtime& runtime);

/// Tasks block until all have begun, so each thread takes further tasks while the scheduler's call of one is
/// unfinished.
std::string check_tasks_that_block(Runtime& runtime);

/// Collective. Threads and tasks send messages, make RPCs and enter barriers, all concurrently.
std::string check_all_at_once(Runtime& runtime);

}  // namespace tenon::check
