#pragma once

#include "base/mailbox/creditor.hpp"
#include "base/mailbox/loan.hpp"
#include "base/p2p/packet_queue.hpp"
#include "utils/at_scope_exit.hpp"

#include <tenon/detail/message_sink.hpp>

#include <atomic>
#include <map>
#include <memory>
#include <vector>

namespace tenon::base {

/// The receiving half of a mailbox; channel.hpp has the protocol. Any polling thread queues packets here, under
/// MailboxTable's lock. A thread that may run the handler claims the inbox under that lock, and then runs the handler
/// with no lock held. Only one thread has the claim at a time.
class Inbox {
public:
    /// Only `thread` may run the handler. If it is null, any thread may.
    Inbox(MailboxContext& context, const TeamEpoch& team_epoch, Creditor& creditor, std::uint64_t id,
          std::unique_ptr<detail::MessageSink> sink, const void* thread);

    // The caller holds MailboxTable's lock:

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

    /// Queues the packets that faster ranks have sent in the next epoch, which were held back.
    void release_early();

    // The caller holds no lock:

    void handle_claimed();
    void handle_immediate(int source, utils::Bytes message) {
        while_claimed([&] {
            const utils::AtScopeExit counted([this] { count_handled(); });
            Loan::recall_any();
            sink_->handle_one(source, message);
            owe_credit(source, message.size());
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
    /// A large message that is arriving, by rendezvous or in fragments.
    struct Reassembly {
        std::unique_ptr<detail::MessageSink::Incoming> message;  // null if it is being dropped
        std::size_t size = 0;
        std::size_t received = 0;
    };

    [[nodiscard]] Epoch epoch() const { return team_epoch_.epoch.load(std::memory_order_relaxed); }
    [[nodiscard]] bool is_closed() const { return is_closed_.load(std::memory_order_relaxed); }
    [[nodiscard]] bool is_for_this_thread() const { return thread_ == nullptr || thread_ == thread_identity(); }

    template <class Work>
    void while_claimed(Work work) {
        this_thread.in_handler = true;
        deferring_errors(work);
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

    void owe_credit(int source, std::size_t payload) {
        std::size_t& owed = owed_[static_cast<std::size_t>(source)];
        owed += MailboxContext::cost_of(payload);
        if (owed >= context_.window / 4) [[unlikely]]
            creditor_.grant(id_, team_epoch_.group.in_world(source), std::exchange(owed, 0));
    }

    void defer(const std::exception_ptr& error) const { context_.engine.defer(error, thread_); }
    void handle(const Packet& packet);
    void handle_large(const Packet& packet);
    void on_fragment(const Packet& packet);
    void on_rts(const Packet& packet);
    bool fetch(Endpoint& peer, utils::Bytes key, const Offer& offer, std::span<std::byte> target);
    Reassembly expect(std::size_t size);
    void finish(int source);
    void drop(int source);
    void count_handled() { handled_.store(handled_.load(std::memory_order_relaxed) + 1, std::memory_order_release); }

    MailboxContext& context_;
    const TeamEpoch& team_epoch_;
    Creditor& creditor_;
    std::uint64_t id_;
    const void* thread_;
    std::atomic<bool> is_closed_ = false;
    PacketQueue queued_;
    PacketQueue early_;  // packets of the next epoch

    // The thread that has the claim. It is set under MailboxTable's lock, and cleared with release, which publishes the
    // members below to the next claimant. Only the claimant writes those.
    std::atomic<const void*> claimant_ = nullptr;
    PacketQueue claimed_;
    std::unique_ptr<detail::MessageSink> sink_;
    std::map<int, Reassembly> reassemblies_;  // by source rank
    std::vector<std::size_t> owed_;           // credit not yet returned, by source rank
    std::atomic<std::uint64_t> handled_ = 0;
    bool has_warned_ = false;
};

/// Warns that messages from that rank of the world have arrived for a destroyed mailbox.
void report_dropped_messages(int source);

}  // namespace tenon::base
