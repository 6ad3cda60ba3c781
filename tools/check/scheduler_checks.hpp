// The conformance cases of a scheduler, through the API. Each returns what has gone wrong on this rank, or nothing.
#pragma once

#include <tenon/runtime.hpp>

#include <string>

namespace tenon::check {

/// Several threads spawn tasks that spawn more, and wait for some of them. Each runs once, and is counted once.
std::string check_each_task_runs_once(Runtime& runtime);

/// Collective. Threads and tasks send, call and enter barriers, all at once.
std::string check_all_at_once(Runtime& runtime);

}  // namespace tenon::check
