#pragma once

#include <tenon/mca/scheduler.h>

namespace tenon::fifo {

/// A circular list through the tasks' own links, so that queueing allocates nothing. Not thread-safe.
class TaskQueue {
public:
    TaskQueue() { next(head_) = previous(head_) = &head_; }
    TaskQueue(const TaskQueue&) = delete;
    TaskQueue& operator=(const TaskQueue&) = delete;
    ~TaskQueue() = default;

    [[nodiscard]] bool empty() const { return head_.links[0] == &head_; }

    void push(tenon_task& task) {
        next(task) = &head_;
        previous(task) = previous(head_);
        next(*previous(head_)) = &task;
        previous(head_) = &task;
    }

    /// The oldest task, or null.
    tenon_task* pop() {
        if (empty()) return nullptr;
        tenon_task* oldest = next(head_);
        remove(*oldest);
        return oldest;
    }

    /// Returns false for a task that has been popped.
    static bool remove(tenon_task& task) {
        if (next(task) == nullptr) return false;
        next(*previous(task)) = next(task);
        previous(*next(task)) = previous(task);
        next(task) = nullptr;
        return true;
    }

private:
    static tenon_task*& next(tenon_task& task) { return task.links[0]; }
    static tenon_task*& previous(tenon_task& task) { return task.links[1]; }

    tenon_task head_{};
};

}  // namespace tenon::fifo
