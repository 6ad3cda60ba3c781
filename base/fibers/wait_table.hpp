// The process's table of what its tasks wait for. It wakes a wait by its key, finds cycles of waits, and lists the
// waits for a stall report. It belongs to no Runtime, because neither a coroutine nor a tenon::Mutex does.
#pragma once

#include <string>

namespace tenon::base {

class Engine;
struct Wait;

/// For example, "a receive from rank 1 with tag 5".
std::string describe(const Wait& what);

/// Wakes the waits with that key. Call it after making their condition true. The key is only compared.
void wake_waits_for(const void* key) noexcept;

/// Wakes all waits in that engine that have a key, whether or not their conditions hold.
void wake_waits_in(const Engine& engine) noexcept;

/// For example, "2 in a receive from rank 1 with tag 5; 1 in Future::get of a task". Empty if no task waits.
std::string describe_waiting_tasks(const Engine& engine);

/// Whether a task waits for something other than a task, such as a message or a condition.
bool has_task_that_awaits_event(const Engine& engine);

}  // namespace tenon::base
