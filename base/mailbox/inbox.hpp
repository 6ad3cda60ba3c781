#pragma once

#include "base/mailbox/flow_control.hpp"
#include "base/mailbox/reassembler.hpp"
#include "base/mailbox/zero_copy_send.hpp"
#include "base/p2p/packet_queue.hpp"
#include "utils/at_scope_exit.hpp"

#include <tenon/detail/message_sink.hpp>

#include <atomic>
#include <memory>
#include <vector>

namespace tenon::base {

/// The receiving half of a mailbox; send_queue.hpp has the protocol. Any polling thread queues packets here, under the
/// ReceiveLoop's lock. A thread that may run the handler claims the inbox under that lock, and then runs the handler
/// with no lock held. Only one thread has the claim at a time.
class Inbox {
public:
    /// Only `thread`, which is the caller, may run the handler. If it is null, any thread may. So may any once the
    /// calling task has ended, if that is on a fiber, because Tenon's own threads poll only while they have tasks.
    Inbox(MailboxContext& context, const TeamEpoch& team_epoch, std::uint64_t id,
          std::unique_ptr<detail::MessageSink> sink, const void* thread);

    [[nodiscard]] FlowControl& flow_control() const { return *flow_control_; }
    [[nodiscard]] const void* thread() const { return end_of_maker_ && *end_of_maker_ ? nullptr : thread_; }

    // The caller holds the ReceiveLoop's lock:

    void push(const Packet& packet) {
        const bool is_early = packet.wire_tag.epoch == static_cast<Epoch>(epoch() + 1) && !is_closed();
        (is_early ? early_ : queued_).push(packet);
    }
    [[nodiscard]] bool has_queued() const { return !queued_.empty(); }

    /// Claims the queued packets, if this thread may handle them. After true, the caller must call `handle_claimed`.
    bool try_claim() {
        if (!(is_closed() || is_for_this_thread()) || is_claimed()) return false;
        claimant_.store(thread_identity(), std::memory_order_relaxed);
        claimed_.swap(queued_);
        return true;
    }

    /// Claims the inbox for one eager message with nothing queued before it, so that the message need not be queued.
    /// After true, the caller must call `handle_immediate`.
    bool try_claim_immediate(const Packet& packet) {
        if (packet.wire_tag.kind != PacketKind::single || packet.wire_tag.epoch != epoch() || has_queued() ||
            is_closed() || !is_for_this_thread() || is_claimed()) {
            return false;
        }
        claimant_.store(thread_identity(), std::memory_order_relaxed);
        return true;
    }

    /// From now on, messages are dropped.
    void close();

    /// Call it after `close`, while no thread has the claim. The caller destroys the result outside the lock, because
    /// the destructor is the program's code.
    std::unique_ptr<detail::MessageSink> take_handler();

    /// Call it while no thread has the claim.
    void drop_large_messages() { reassembler_.drop_all(); }

    /// Queues the packets that faster ranks have sent in the next epoch, which were held back.
    void release_early();

    // The caller holds no lock:

    void handle_claimed();
    void handle_immediate(int source, utils::Bytes message) {
        while_claimed([&] {
            deferring_errors([&] {
                const utils::AtScopeExit counted([this] { count_handled(); });
                ZeroCopySend::release_any();
                sink_->handle_one(source, message);
            });
            owe_credit(source, MailboxContext::cost_of(message.size()));
        });
    }
    [[nodiscard]] bool is_claimed() const { return claimant_.load(std::memory_order_acquire) != nullptr; }
    [[nodiscard]] bool is_claimed_here() const {
        return claimant_.load(std::memory_order_relaxed) == thread_identity();
    }

    /// Counts what has been handled, in the units of Outbox::posted. A message is counted only after its handler has
    /// returned, so whoever sees the count also sees that handler's sends.
    [[nodiscard]] std::uint64_t handled() const { return handled_.load(std::memory_order_acquire); }

private:
    [[nodiscard]] Epoch epoch() const { return team_epoch_.epoch.load(std::memory_order_relaxed); }
    [[nodiscard]] bool is_closed() const { return is_closed_.load(std::memory_order_relaxed); }
    [[nodiscard]] bool is_for_this_thread() const { return thread_ == thread_identity() || thread() == nullptr; }

    template <class Work>
    void while_claimed(Work work) {
        this_thread.in_handler = true;
        FlowControl* const outer = std::exchange(this_thread.relay, flow_control_.get());
        deferring_errors(work);
        this_thread.relay = outer;
        if (sink_ && sink_->has_error()) [[unlikely]]
            defer(sink_->take_error());
        this_thread.in_handler = false;
        claimant_.store(nullptr, std::memory_order_release);
    }

    template <class Work>
    void deferring_errors(Work work) {
        try {
            work();
        } catch (...) {
            defer(std::current_exception());
        }
    }

    void owe_credit(int source, std::size_t credit) {
        std::size_t& owed = owed_[static_cast<std::size_t>(source)];
        owed += credit;
        if (owed >= context_.window / 4) [[unlikely]]
            flow_control_->grant(team_epoch_.group.in_world(source), std::exchange(owed, 0));
    }

    void defer(const std::exception_ptr& error) const {
        context_.engine.defer(error, end_of_maker_ ? nullptr : thread_);
    }
    void handle(const Packet& packet);
    void handle_large(const Packet& packet);
    void drop(int source);
    void count_handled() { handled_.store(handled_.load(std::memory_order_relaxed) + 1, std::memory_order_release); }

    MailboxContext& context_;
    const TeamEpoch& team_epoch_;
    const std::shared_ptr<FlowControl> flow_control_;
    const void* thread_;
    const std::shared_ptr<const std::atomic<bool>> end_of_maker_;
    std::atomic<bool> is_closed_ = false;
    PacketQueue queued_;
    PacketQueue early_;  // packets of the next epoch

    // The thread that has the claim. It is set under the ReceiveLoop's lock, and cleared with release, which publishes
    // the members below to the next claimant. Only the claimant writes those.
    std::atomic<const void*> claimant_ = nullptr;
    PacketQueue claimed_;
    std::unique_ptr<detail::MessageSink> sink_;
    Reassembler reassembler_;
    std::vector<std::size_t> owed_;  // credit not yet returned, by source rank
    std::atomic<std::uint64_t> handled_ = 0;
    bool has_warned_ = false;
};

/// Warns that messages from that rank of the world have arrived for a destroyed mailbox.
void report_dropped_messages(int source);

}  // namespace tenon::base
