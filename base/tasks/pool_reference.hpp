#pragma once

#include <chrono>

namespace tenon::base {

class TaskPool;

/// Keeps a TaskPool, and the Runtime around it, from ending. It is for coroutines and mutexes, which belong to no
/// Runtime, and which any thread may use while one begins or ends.
class PoolReference {
public:
    /// Refers to `wanted` if that is open. Otherwise it refers to the pool of the calling task, or to the newest one
    /// that is open, or to none.
    explicit PoolReference(TaskPool* wanted) noexcept;
    PoolReference(const PoolReference&) = delete;
    PoolReference& operator=(const PoolReference&) = delete;
    ~PoolReference();

    explicit operator bool() const noexcept { return pool_ != nullptr; }
    TaskPool& operator*() const noexcept { return *pool_; }
    TaskPool* operator->() const noexcept { return pool_; }

    /// One round of a wait that belongs to no Runtime. It calls `wait`, which must return once `must_leave`. With no
    /// pool to wait in, it sleeps for a moment.
    template <class Wait>
    static void wait_in(TaskPool* wanted, Wait wait) {
        if (const PoolReference pool(wanted); pool && !must_leave(*pool)) return wait(*pool);
        nap();
    }
    static bool must_leave(const TaskPool& pool) noexcept;

    /// Call it once all parts of the pool's Runtime exist.
    static void open(TaskPool& pool);

    /// Call it after TaskPool::shut_down. Returns false if references are left after `timeout`, as when a handler has
    /// called exit() inside a wait. The Runtime's parts must then never be destroyed.
    static bool close(TaskPool& pool, std::chrono::nanoseconds timeout) noexcept;

private:
    struct Entry;
    static void nap() noexcept;

    TaskPool* pool_ = nullptr;
    Entry* entry_ = nullptr;  // null in one of the pool's own tasks, which the shutdown waits for anyway
};

}  // namespace tenon::base
