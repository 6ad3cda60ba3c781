#pragma once

#include "base/mailbox/mailbox_context.hpp"

#include <tenon/detail/procedure_body.hpp>

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <tuple>

namespace tenon::base {

class IncomingCall;

/// This rank's state for one procedure: the program's function, the calls that are in it, and, for a serial
/// procedure, the calls that wait their turn.
class RpcHandler {
public:
    RpcHandler(std::uint64_t its_id, std::shared_ptr<TeamEpoch> its_team_epoch,
               std::unique_ptr<detail::ProcedureBody> body, bool one_at_a_time)
        : id(its_id), team_epoch(std::move(its_team_epoch)), is_serial(one_at_a_time), body_(std::move(body)) {}

    /// Returns the function, and counts the call as running until `leave`. Returns null after `close`.
    std::shared_ptr<detail::ProcedureBody> enter() {
        const std::scoped_lock lock(lock_);
        if (body_) ++running_;
        return body_;
    }
    void leave() {
        const std::scoped_lock lock(lock_);
        --running_;
    }

    /// Lets no more calls begin. Returns the function, so that the caller destroys it outside the lock.
    std::shared_ptr<detail::ProcedureBody> close() {
        const std::scoped_lock lock(lock_);
        return std::move(body_);
    }

    /// The calls that are in the function, whether they run or are suspended.
    [[nodiscard]] int running() {
        const std::scoped_lock lock(lock_);
        return running_;
    }

    /// Returns true if the call may run now. Otherwise the call is queued, and a later `next_queued` returns it.
    bool try_start(IncomingCall& incoming) {
        if (!is_serial) return true;
        const std::scoped_lock lock(lock_);
        if (is_taken_) waiting_.push_back(&incoming);
        return !std::exchange(is_taken_, true);
    }

    /// Call it when a call has ended. Returns the queued call that may run next, or null.
    IncomingCall* next_queued() {
        if (!is_serial) return nullptr;
        const std::scoped_lock lock(lock_);
        is_taken_ = !waiting_.empty();
        if (!is_taken_) return nullptr;
        IncomingCall* const next = waiting_.front();
        waiting_.pop_front();
        return next;
    }

    /// A call uses the first before it replies, and `drain` the second once all replies have come. Together they order
    /// the function's writes before the code that follows `drain`. The replies do so too, but through other processes,
    /// of which C++ and ThreadSanitizer know nothing.
    void release_writes() noexcept { served_.fetch_add(1, std::memory_order_release); }
    void acquire_writes() const noexcept { std::ignore = served_.load(std::memory_order_acquire); }

    const std::uint64_t id;
    const std::shared_ptr<TeamEpoch> team_epoch;
    const bool is_serial;

    /// How many calls this rank has made to the procedure, and how many of them have completed.
    std::atomic<std::uint64_t> made = 0;
    std::atomic<std::uint64_t> answered = 0;

private:
    std::atomic<std::uint64_t> served_ = 0;

    utils::SpinLock lock_;  // guards the members below; no other lock is taken under it
    std::shared_ptr<detail::ProcedureBody> body_;
    int running_ = 0;
    bool is_taken_ = false;  // a call of the serial procedure has the turn
    std::deque<IncomingCall*> waiting_;
};

}  // namespace tenon::base
