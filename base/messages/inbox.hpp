#pragma once

#include "base/messages/creditor.hpp"
#include "base/messages/packet_queue.hpp"

#include <tenon/detail/message_sink.hpp>

#include <atomic>
#include <map>
#include <memory>
#include <vector>

namespace tenon::base {

/// The receiving half of a mailbox. Any polling thread queues packets here, under the post office's lock. The thread
/// that may handle them claims them under that lock, and then runs the handler with no lock held.
class Inbox {
public:
    /// `thread` alone may run the handler; null means any.
    Inbox(Postage& postage, Creditor& creditor, std::uint64_t id, std::unique_ptr<detail::MessageSink> sink,
          const void* thread);

    // Under the post office's lock:

    void push(const Packet& packet) {
        (packet.label.epoch == static_cast<std::uint8_t>(epoch_ + 1) && !is_closed() ? early_ : queued_).push(packet);
    }
    [[nodiscard]] bool has_queued() const { return !queued_.empty(); }

    /// If this thread may handle what is queued, it must then call `handle_claimed`.
    bool try_claim() {
        const bool may_handle = is_closed() || (is_open_ && (thread_ == nullptr || thread_ == thread_identity()));
        if (!may_handle || is_claimed()) return false;
        claimant_.store(thread_identity(), std::memory_order_relaxed);
        claimed_.swap(queued_);
        return true;
    }

    /// The handler does not run before the call that makes its mailbox is about to return.
    void open() { is_open_ = true; }

    /// From now on, messages are dropped.
    void close();

    /// After `close`, when nobody has a claim. The caller destroys it outside the lock, since it is the program's code.
    std::unique_ptr<detail::MessageSink> take_handler();

    /// Lets in what faster ranks have sent since their drain ended.
    std::uint8_t begin_next_epoch();

    // With no lock:

    void handle_claimed();
    [[nodiscard]] bool is_claimed() const { return claimant_.load(std::memory_order_acquire) != nullptr; }
    [[nodiscard]] bool is_claimed_here() const {
        return claimant_.load(std::memory_order_relaxed) == thread_identity();
    }

    /// In the units of Outbox::posted. The handlers' own sends come before it.
    [[nodiscard]] std::uint64_t handled() const { return handled_.load(std::memory_order_acquire); }

private:
    struct Assembly {
        std::unique_ptr<detail::MessageSink::Incoming> message;  // null if it is being dropped
        std::size_t size = 0;
        std::size_t received = 0;
    };

    [[nodiscard]] bool is_closed() const { return is_closed_.load(std::memory_order_relaxed); }
    void release_early();
    void handle(const Packet& packet);
    void handle_large(const Packet& packet);
    void take_fragment(const Packet& packet);
    void take_offer(const Packet& packet);
    bool fetch(Peer& peer, utils::Bytes key, const Offer& offer, std::span<std::byte> target);
    Assembly expect(std::size_t size);
    void finish(Assembly& assembly, int source);
    void drop(int source);
    void count_handled() { handled_.store(handled_.load(std::memory_order_relaxed) + 1, std::memory_order_release); }

    Postage& postage_;
    Creditor& creditor_;
    std::uint64_t id_;
    const void* thread_;
    bool is_open_ = false;
    std::atomic<bool> is_closed_ = false;
    std::uint8_t epoch_ = 0;
    PacketQueue queued_;
    PacketQueue early_;

    // The claimant's:
    std::atomic<const void*> claimant_ = nullptr;
    PacketQueue claimed_;
    std::unique_ptr<detail::MessageSink> sink_;
    std::map<int, Assembly> assemblies_;
    std::vector<std::size_t> owed_;  // credit, by rank
    std::atomic<std::uint64_t> handled_ = 0;
    bool has_warned_ = false;
};

void report_dropped_messages(int source);

}  // namespace tenon::base
