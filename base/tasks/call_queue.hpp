#pragma once

#include "utils/spin_lock.hpp"
#include "utils/task_list.hpp"

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <utility>

namespace tenon::base {

/// Incoming RPCs that are ready to run. They are kept out of the scheduler's queues, so that they can go before other
/// tasks, and can run for a paused send, which lets no other task run. The scheduler gets a single proxy task for all
/// of them.
class CallQueue {
public:
    enum class Order : std::uint8_t { oldest, deepest };

    /// Only a hint.
    [[nodiscard]] bool is_empty() const { return size_.load(std::memory_order_relaxed) == 0; }

    /// Returns true if the caller must submit the proxy task.
    bool push(tenon_task& call) {
        const std::scoped_lock lock(lock_);
        call.place = arrivals_++;
        by_depth_[call.depth].push(call);
        size_.store(size_ + 1, std::memory_order_relaxed);
        return !std::exchange(is_proxy_submitted_, true);
    }

    /// Takes the first call in that order. Returns null if there is none, or if it is less deep than `least_depth`.
    tenon_task* pop(Order order, std::uint32_t least_depth) {
        const std::scoped_lock lock(lock_);
        if (by_depth_.size() > 1) std::erase_if(by_depth_, [](const auto& level) { return level.second.empty(); });
        tenon_task* first = nullptr;
        for (auto& [depth, calls] : by_depth_) {
            tenon_task* const call = calls.oldest();
            if (first == nullptr || order == Order::deepest || arrivals_ - call->place > arrivals_ - first->place)
                first = call;
        }
        if (first == nullptr || first->depth < least_depth) return nullptr;
        utils::TaskList::remove(*first);
        size_.store(size_ - 1, std::memory_order_relaxed);
        return first;
    }

    /// Call it when the proxy task has left the scheduler. Returns true if the caller must submit it again.
    bool needs_proxy() {
        const std::scoped_lock lock(lock_);
        return is_proxy_submitted_ = !is_empty();
    }

private:
    utils::SpinLock lock_;  // guards the members below, except for reads of `size_`; no lock is taken under it
    std::atomic<std::size_t> size_ = 0;
    std::uint32_t arrivals_ = 0;
    bool is_proxy_submitted_ = false;
    std::map<std::uint32_t, utils::TaskList> by_depth_;  // a sole list is kept when it is empty, to save an allocation
};

}  // namespace tenon::base
