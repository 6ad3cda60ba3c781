// A job in the sense of Runtime::submit: tasks that run side by side, and then a finaliser.
#pragma once

#include <tenon/detail/task_state.hpp>

#include <memory>
#include <vector>

namespace tenon::base {

/// What a job's future awaits: the tasks, for a waiter to run those that nobody has begun.
struct TaskGroup final : detail::FutureState {
    std::vector<detail::StateReference> group;
};

/// Takes the producer's reference to `finaliser`, also if it throws.
void submit_job(TaskPool& pool, std::unique_ptr<detail::JobTasks> tasks, detail::FutureState& finaliser);

}  // namespace tenon::base
