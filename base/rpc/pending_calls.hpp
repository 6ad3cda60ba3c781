#pragma once

#include "base/rpc/rpc_handler.hpp"

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace tenon::base {

/// This rank's RPCs that have no reply yet. Each has a numbered slot, and the reply carries that number back.
class PendingCalls {
public:
    struct Call {
        detail::StateReference future;
        detail::AnswerReader read = nullptr;
        std::shared_ptr<RpcHandler> handler;
    };

    [[nodiscard]] bool is_empty() const { return count_ == 0; }

    /// Returns the call's slot. After `close`, it throws the error that was given there.
    std::uint64_t add(Call call) {
        const std::scoped_lock lock(lock_);
        if (error_) std::rethrow_exception(error_);
        if (vacant_.empty()) {
            slots_.emplace_back();
            vacant_.reserve(slots_.capacity());
            vacant_.push_back(slots_.size() - 1);
        }
        const std::uint64_t slot = vacant_.back();
        vacant_.pop_back();
        ++call.handler->made;
        ++count_;
        slots_[slot] = std::move(call);
        return slot;
    }

    /// Takes the call out of its slot. The call counts as pending until `complete`. Returns nothing if the slot is
    /// empty, as all are after `close`.
    std::optional<Call> take(std::uint64_t slot) {
        const std::scoped_lock lock(lock_);
        if (slot >= slots_.size() || !slots_[slot].future) return std::nullopt;
        vacant_.push_back(slot);
        return std::move(slots_[slot]);
    }

    /// Makes the call's future ready. The counters change afterwards, so a thread that sees them also finds any
    /// awaiting coroutine already scheduled.
    void complete(const Call& call) noexcept {
        call.future->finish();
        ++call.handler->answered;
        --count_;
    }

    /// Ends all pending calls with that error, and refuses new ones.
    void close(const std::exception_ptr& error) noexcept {
        std::unique_lock lock(lock_);
        if (!error_) error_ = error;
        const std::vector<Call> calls = std::exchange(slots_, {});
        lock.unlock();
        for (const Call& call : calls) {
            if (!call.future) continue;
            call.future->cancel(error);
            complete(call);
        }
    }

private:
    utils::SpinLock lock_;  // guards `slots_`, `vacant_` and `error_`; no other lock is taken under it
    std::vector<Call> slots_;
    std::vector<std::uint64_t> vacant_;
    std::atomic<std::size_t> count_ = 0;
    std::exception_ptr error_;
};

}  // namespace tenon::base
