// A job in the sense of Runtime::submit: a group of tasks that run in parallel, followed by a finaliser.
#pragma once

#include <tenon/detail/task_state.hpp>

#include <memory>
#include <vector>

namespace tenon::base {

/// What a job's future awaits. It lists the tasks, so that a waiting thread can run those that have not begun.
struct TaskGroup final : detail::FutureState {
    std::vector<detail::StateReference> members;
};

/// Takes over the producer's reference to `finaliser`, even if it throws.
void submit_job(TaskPool& pool, std::unique_ptr<detail::JobTasks> tasks, detail::FutureState& finaliser);

}  // namespace tenon::base
