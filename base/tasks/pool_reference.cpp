#include "base/tasks/pool_reference.hpp"

#include "base/tasks/task_pool.hpp"

#include <mutex>
#include <thread>

namespace tenon::base {

/// An open pool. The list has no destructor, because a Runtime may have static storage.
struct PoolReference::Entry {
    static inline constinit utils::SpinLock lock;  // guards the list; no other lock is taken under it
    static inline constinit Entry* newest = nullptr;

    /// Returns the link that points to that pool's entry, or the null link at the end.
    static Entry*& link_to(const TaskPool* pool) {
        Entry** link = &newest;
        while (*link != nullptr && (*link)->pool != pool) link = &(*link)->older;
        return *link;
    }

    TaskPool* pool;
    Entry* older;
    std::atomic<int> references = 0;
};

PoolReference::PoolReference(TaskPool* wanted) noexcept : pool_(is_in_task() ? this_thread.task->pool : nullptr) {
    if (pool_ != nullptr && (wanted == nullptr || wanted == pool_)) return;
    const std::scoped_lock lock(Entry::lock);
    entry_ = Entry::link_to(wanted);
    if (entry_ == nullptr && pool_ == nullptr) entry_ = Entry::newest;
    if (entry_ == nullptr) return;
    pool_ = entry_->pool;
    ++entry_->references;
}

PoolReference::~PoolReference() {
    if (entry_ != nullptr) --entry_->references;
}

// A fiber's wait throws instead.
bool PoolReference::must_leave(const TaskPool& pool) noexcept {
    return pool.is_shut_down() && (this_thread.fiber == nullptr || !is_in_task() || this_thread.task->pool != &pool);
}

void PoolReference::nap() noexcept { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

void PoolReference::open(TaskPool& pool) {
    const std::scoped_lock lock(Entry::lock);
    Entry::newest = new Entry{&pool, Entry::newest};
}

bool PoolReference::close(TaskPool& pool, std::chrono::nanoseconds timeout) noexcept {
    std::unique_lock lock(Entry::lock);
    Entry*& link = Entry::link_to(&pool);
    if (link == nullptr) return true;
    Entry* const entry = std::exchange(link, link->older);
    lock.unlock();
    for (const auto end = std::chrono::steady_clock::now() + timeout; entry->references != 0; nap()) {
        if (std::chrono::steady_clock::now() > end) return false;
        pool.engine().wake();
    }
    delete entry;
    return true;
}

}  // namespace tenon::base
