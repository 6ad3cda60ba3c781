#pragma once

#include "utils/spin_lock.hpp"
#include "utils/task_list.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>

namespace tenon::base {

/// Other ranks' calls that are ready to run. They stay out of the scheduler's queues, so that a wait can serve them
/// when it may begin none of the tasks there. The scheduler gets a single ticket, which stands for the oldest.
class CallQueue {
public:
    [[nodiscard]] bool is_empty() const { return deepest_.load(std::memory_order_relaxed) == 0; }

    /// Returns true if the caller must submit the ticket.
    bool push(tenon_task& call) {
        const std::scoped_lock lock(lock_);
        calls_.push(call);
        deepest_.store(std::max(deepest_.load(std::memory_order_relaxed), call.depth), std::memory_order_relaxed);
        return !std::exchange(is_ticket_out_, true);
    }

    /// The oldest call if that is deep enough, and otherwise the newest that is. May be null.
    tenon_task* take(std::uint32_t least_depth) {
        if (deepest_.load(std::memory_order_relaxed) < std::max(least_depth, 1U)) return nullptr;
        const std::scoped_lock lock(lock_);
        tenon_task* call = calls_.oldest();
        if (call != nullptr && call->depth < least_depth) {
            call = calls_.newest();
            while (call != nullptr && call->depth < least_depth) call = calls_.before(*call);
            if (call == nullptr) deepest_.store(least_depth - 1, std::memory_order_relaxed);
        }
        return remove(call);
    }

    struct Redeemed {
        tenon_task* call;  ///< may be null
        bool has_more;     ///< the ticket must be submitted again
    };
    Redeemed redeem_ticket() {
        const std::scoped_lock lock(lock_);
        tenon_task* const call = remove(calls_.oldest());
        is_ticket_out_ = !calls_.empty();
        return {call, is_ticket_out_};
    }

private:
    tenon_task* remove(tenon_task* call) {
        if (call != nullptr) utils::TaskList::remove(*call);
        if (calls_.empty()) deepest_.store(0, std::memory_order_relaxed);
        return call;
    }

    std::atomic<std::uint32_t> deepest_ = 0;  // no call is deeper, and it is 0 exactly when there is none
    utils::SpinLock lock_;
    bool is_ticket_out_ = false;
    utils::TaskList calls_;
};

}  // namespace tenon::base
