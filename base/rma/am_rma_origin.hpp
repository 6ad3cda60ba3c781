#pragma once

#include "base/p2p/am_dispatcher.hpp"
#include "base/rma/block.hpp"
#include "base/rma/rma_header.hpp"

#include <atomic>
#include <chrono>
#include <deque>
#include <string>
#include <vector>

namespace tenon::base {

/// Puts, gets and atomics on one rank's heap, as packets that its AmRmaTarget carries out in order. Writes in a stream
/// share a packet. Any thread may call it.
class AmRmaOrigin {
public:
    /// Counts the orders that get a receipt.
    using Ticket = std::uint64_t;

    AmRmaOrigin(Endpoint& peer, AmDispatcher& am_dispatcher, Engine& engine, std::size_t batch_size);

    /// These wait only for room.
    void put(std::size_t offset, utils::Bytes source);
    void update(std::size_t offset, const tenon_atomic& atomic);

    /// These wait for the answer.
    void get(std::size_t offset, std::span<std::byte> target);
    void fetch(std::size_t offset, const tenon_atomic& atomic);
    std::string key_of(const Block& block);
    void flush();

    /// Whether all writes are known to have taken effect.
    [[nodiscard]] bool is_settled() const {
        return written_.load(std::memory_order_relaxed) == confirmed_.load(std::memory_order_acquire);
    }

    Ticket start_flush();
    [[nodiscard]] bool has_answered(Ticket ticket) const { return answered_.load(std::memory_order_acquire) >= ticket; }

    /// Sends off the batch.
    void flush_batch();

    void on_packet(utils::Bytes reply);

private:
    struct PendingReply {
        std::span<std::byte> target = {};
        std::string* text = nullptr;  // takes a receipt of any size
        std::uint64_t written = 0;    // before it
        bool is_forgotten = false;
    };

    void write(const RmaHeader& order, utils::Bytes operands);
    Ticket ask(const RmaHeader& order, utils::Bytes operands, PendingReply question);
    void await(Ticket ticket);
    void forget(std::span<const Ticket> tickets);

    // Under the lock:
    bool is_stream();
    void append(const RmaHeader& order, utils::Bytes operands);
    void send_batch();

    const int rank_;
    AmDispatcher& am_dispatcher_;
    Engine& engine_;
    const std::size_t largest_packet_;
    const std::size_t batch_size_;

    utils::SpinLock lock_;  // taken after the post office's, and before the peer's
    std::vector<std::byte> batch_;
    std::size_t filled_ = 0;
    std::atomic<bool> is_open_ = false;  // the batch waits for more
    std::uint64_t polls_at_last_write_ = ~std::uint64_t{0};
    std::chrono::steady_clock::time_point last_write_;
    std::deque<PendingReply> questions_;
    std::atomic<Ticket> answered_ = 0;
    std::atomic<std::uint64_t> written_ = 0;
    std::atomic<std::uint64_t> confirmed_ = 0;
};

}  // namespace tenon::base
