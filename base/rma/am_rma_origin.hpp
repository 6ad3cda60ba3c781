#pragma once

#include "base/p2p/shared_batch.hpp"
#include "base/rma/block.hpp"
#include "base/rma/rma_header.hpp"

#include <atomic>
#include <cstdint>
#include <deque>
#include <span>
#include <string>

namespace tenon::base {

/// The origin's side of RMA by active messages, for one target rank; rma_header.hpp has the protocol. Writes that
/// follow each other closely are aggregated into one packet. Offsets are in the target's heap. Any thread may call it.
class AmRmaOrigin {
public:
    /// The sequence number of a request that gets a reply. 0 stands for a request that is already complete.
    using Ticket = std::uint64_t;

    AmRmaOrigin(Endpoint& peer, AmDispatcher& am_dispatcher, Engine& engine, std::size_t batch_size);

    /// These wait only until the transport has room, and not for the write to take effect.
    void put(std::size_t offset, utils::Bytes source);
    void atomic(std::size_t offset, const tenon_atomic& atomic);

    /// These wait for the reply.
    void get(std::size_t offset, std::span<std::byte> target);
    void fetch_atomic(std::size_t offset, const tenon_atomic& atomic);
    std::string key_of(const Block& block);
    void flush();

    /// Whether all writes are known to have taken effect.
    [[nodiscard]] bool is_flushed() const {
        return written_.load(std::memory_order_relaxed) == confirmed_.load(std::memory_order_acquire);
    }

    /// Starts a flush, which is complete once `has_reply` is true for the ticket.
    Ticket start_flush();
    [[nodiscard]] bool has_reply(Ticket ticket) const { return replies_.load(std::memory_order_acquire) >= ticket; }

    /// Sends the aggregated writes, without waiting for them.
    void flush_batch() { batch_.flush(); }

    void on_packet(utils::Bytes reply);

private:
    struct PendingReply {
        std::span<std::byte> target = {};
        std::string* text = nullptr;  // if set, it takes a reply of any size, in place of `target`
        std::uint64_t written = 0;    // how many writes preceded the request; the reply confirms them
        bool is_abandoned = false;    // the caller has gone, so the reply is discarded
    };

    void write(const RmaHeader& header, utils::Bytes operands);
    Ticket request(const RmaHeader& header, utils::Bytes operands, PendingReply pending);
    void await(Ticket ticket);
    void abandon(std::span<const Ticket> tickets);

    const int rank_;
    AmDispatcher& am_dispatcher_;
    Engine& engine_;
    const std::size_t largest_packet_;

    // Its lock guards the members below. The atomic ones are written under it and also read without it. `on_packet`
    // takes it under the ReceiveLoop's lock.
    SharedBatch batch_;
    std::deque<PendingReply> pending_replies_;
    std::atomic<Ticket> replies_ = 0;           // stored with release, after the reply has been copied out
    std::atomic<std::uint64_t> written_ = 0;    // writes issued
    std::atomic<std::uint64_t> confirmed_ = 0;  // writes known to have taken effect
};

}  // namespace tenon::base
