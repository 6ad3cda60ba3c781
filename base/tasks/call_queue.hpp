#pragma once

#include "utils/spin_lock.hpp"
#include "utils/task_list.hpp"

#include <atomic>
#include <mutex>
#include <utility>

namespace tenon::base {

/// Incoming RPCs that are ready to run, oldest first. They are kept out of the scheduler's queues, so that they can go
/// before other tasks, and can run for a paused send, which lets no other task run. The scheduler gets a single proxy
/// task for all of them.
class CallQueue {
public:
    /// Only a hint.
    [[nodiscard]] bool is_empty() const { return is_empty_.load(std::memory_order_relaxed); }

    /// Returns true if the caller must submit the proxy task.
    bool push(tenon_task& call) {
        const std::scoped_lock lock(lock_);
        calls_.push(call);
        is_empty_.store(false, std::memory_order_relaxed);
        return !std::exchange(is_proxy_submitted_, true);
    }

    /// Returns null if there is no call.
    tenon_task* pop() {
        const std::scoped_lock lock(lock_);
        tenon_task* const call = calls_.oldest();
        if (call != nullptr) utils::TaskList::remove(*call);
        is_empty_.store(calls_.empty(), std::memory_order_relaxed);
        return call;
    }

    /// Call it when the proxy task has left the scheduler. Returns true if the caller must submit it again.
    bool needs_proxy() {
        const std::scoped_lock lock(lock_);
        return is_proxy_submitted_ = !calls_.empty();
    }

private:
    utils::SpinLock lock_;  // guards the members below, except for reads of `is_empty_`; no lock is taken under it
    std::atomic<bool> is_empty_ = true;
    bool is_proxy_submitted_ = false;
    utils::TaskList calls_;
};

}  // namespace tenon::base
