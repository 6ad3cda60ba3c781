#pragma once

#include "base/rpc/rpc_handler.hpp"

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace tenon::base {

/// This rank's calls that have no answer yet, each in a numbered slot.
class PendingCalls {
public:
    struct Call {
        detail::StateReference future;
        detail::AnswerReader read = nullptr;
        std::shared_ptr<RpcHandler> service;
    };

    [[nodiscard]] bool is_empty() const { return count_ == 0; }

    /// Throws the error of `close`.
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
        ++call.service->made;
        ++count_;
        slots_[slot] = std::move(call);
        return slot;
    }

    /// It still counts until `settle`. Nothing after `close`.
    std::optional<Call> take(std::uint64_t slot) {
        const std::scoped_lock lock(lock_);
        if (slot >= slots_.size() || !slots_[slot].future) return std::nullopt;
        vacant_.push_back(slot);
        return std::move(slots_[slot]);
    }

    /// Makes its future ready. The counts change after that, so whoever sees them finds any sequel queued.
    void settle(const Call& call) noexcept {
        call.future->finish();
        ++call.service->answered;
        --count_;
    }

    void close(const std::exception_ptr& error) noexcept {
        std::unique_lock lock(lock_);
        if (!error_) error_ = error;
        const std::vector<Call> calls = std::exchange(slots_, {});
        lock.unlock();
        for (const Call& call : calls) {
            if (!call.future) continue;
            call.future->cancel(error);
            settle(call);
        }
    }

private:
    utils::SpinLock lock_;
    std::vector<Call> slots_;
    std::vector<std::uint64_t> vacant_;
    std::atomic<std::size_t> count_ = 0;
    std::exception_ptr error_;
};

}  // namespace tenon::base
