#pragma once

#include <tenon/mca/scheduler.h>

namespace tenon::utils {

/// An intrusive, doubly linked list of tasks. It uses the tasks' own `links`, so queueing allocates nothing. Not
/// thread-safe.
class TaskList {
public:
    TaskList() { newer(ends_) = older(ends_) = &ends_; }
    TaskList(const TaskList&) = delete;
    TaskList& operator=(const TaskList&) = delete;
    ~TaskList() = default;

    [[nodiscard]] bool empty() const { return ends_.links[0] == &ends_; }

    /// These return null if there is no such task.
    [[nodiscard]] tenon_task* oldest() { return task_at(newer(ends_)); }
    [[nodiscard]] tenon_task* newest() { return task_at(older(ends_)); }

    void push(tenon_task& task) {
        newer(task) = &ends_;
        older(task) = older(ends_);
        newer(*older(ends_)) = &task;
        older(ends_) = &task;
    }

    /// Returns false for a task that has left the list already.
    static bool remove(tenon_task& task) {
        if (newer(task) == nullptr) return false;
        newer(*older(task)) = newer(task);
        older(*newer(task)) = older(task);
        newer(task) = nullptr;
        return true;
    }

private:
    static tenon_task*& newer(tenon_task& task) { return task.links[0]; }
    static tenon_task*& older(tenon_task& task) { return task.links[1]; }
    tenon_task* task_at(tenon_task* link) const { return link == &ends_ ? nullptr : link; }

    tenon_task ends_{};  // the sentinel that closes the circular list
};

}  // namespace tenon::utils
