#pragma once

#include "base/p2p/shared_batch.hpp"
#include "base/rma/access.hpp"
#include "base/rma/block.hpp"
#include "base/rma/rma_header.hpp"

#include <atomic>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <unordered_map>

namespace tenon::base {

/// The origin's side of RMA by active messages, for one target rank; rma_header.hpp has the protocol. Requests that
/// follow each other closely are aggregated into one packet. Offsets are in the target's heap. Any thread may call it.
class AmRmaOrigin {
public:
    /// The sequence number of a request. 0 stands for a request that is already complete.
    using Ticket = std::uint64_t;

    /// The rank is in `active` while any request is unconfirmed.
    AmRmaOrigin(Endpoint& peer, AmDispatcher& am_dispatcher, Engine& engine, std::size_t batch_size,
                ActiveList<int>& active);

    /// These wait only until the transport has room, and not for the write to take effect. `signal` may be null.
    void put(std::size_t offset, utils::Bytes source, const PutSignal* signal, RmaContext context);
    void put_word(std::size_t offset, std::uint64_t word, RmaContext context);
    void atomic(std::size_t offset, const tenon_atomic& atomic, RmaContext context);

    /// These wait for the reply if `mode` says so, and otherwise only while too many replies are awaited. `fetched`
    /// takes the old word.
    void get(std::size_t offset, std::span<std::byte> target, RmaMode mode);
    void fetch_atomic(std::size_t offset, const tenon_atomic& atomic, std::span<std::byte> fetched, RmaMode mode);

    std::string key_of(const Block& block);

    /// These never wait. The first two send as much as there is room for, and return the number of bytes.
    std::size_t try_put(std::size_t offset, utils::Bytes source, RmaContext context);
    std::size_t try_get(std::size_t offset, std::span<std::byte> target, RmaContext context);
    void send_signal(const PutSignal& signal, RmaContext context);

    /// Whether all requests are known to have taken effect.
    [[nodiscard]] bool is_flushed() const { return is_confirmed(issued_.load(std::memory_order_relaxed)); }
    [[nodiscard]] bool is_confirmed(Ticket ticket) const {
        return confirmed_.load(std::memory_order_acquire) >= ticket;
    }

    /// Starts a flush of the context's requests, which is complete once the ticket is confirmed.
    Ticket start_flush(RmaContext context);

    /// Sends the aggregated requests, and makes `flush_before` wait for those of the context.
    void fence(RmaContext context);

    /// Waits for the requests that a native access to `range` must not overtake.
    void flush_before(const Block& range, bool writes);

    void on_packet(utils::Bytes replies);

    /// Once this has returned, no reply is copied out or confirms anything.
    void halt() noexcept;

private:
    using Departure = SharedBatch::Departure;

    /// What a request accesses, and for whom.
    struct Access {
        Block range = {};
        bool writes = false;
        RmaContext context = all_contexts;  // which here means none
    };

    struct PendingReply {
        std::span<std::byte> target = {};  // if empty, the reply is that of a flush or a key
        std::string* key = nullptr;
        Ticket ticket = 0;
        bool is_abandoned = false;  // the caller has gone, so the reply is discarded
    };

    void write(utils::Bytes header, utils::Bytes operands, const Access& access, Departure departure);
    std::size_t put_fragment(std::size_t offset, utils::Bytes source, RmaContext context, Departure departure);
    Ticket request(const RmaHeader& header, utils::Bytes operands, const Access& access, PendingReply pending,
                   bool is_urgent);
    void start_flush_up_to(Ticket ticket);

    [[nodiscard]] bool has_room() const { return awaited_bytes_.load(std::memory_order_acquire) < window_; }
    void await_room();
    void await_transport();
    void await_queue();
    void await(Ticket ticket);
    void abandon(Ticket ticket, std::span<const std::byte> target = {});

    // The caller holds the batch's lock:
    Ticket issue(const Access& access);
    [[nodiscard]] Ticket last_of(RmaContext context) const;
    [[nodiscard]] utils::Bytes take_reply(const PendingReply& pending, utils::Bytes& replies) const;

    const int rank_;
    AmDispatcher& am_dispatcher_;
    Engine& engine_;
    ActiveList<int>& active_;
    const std::size_t largest_packet_;
    const std::size_t window_;  // no request is made while `awaited_bytes_` has reached this
    const std::size_t largest_get_;

    // Its lock guards the members below. The atomic ones are written under it and also read without it. `on_packet`
    // takes it under the ReceiveLoop's lock.
    SharedBatch batch_;
    std::deque<PendingReply> pending_replies_;
    std::atomic<Ticket> issued_ = 0;
    std::atomic<Ticket> confirmed_ = 0;           // stored with release, after the reply has been copied out
    std::atomic<std::size_t> awaited_bytes_ = 0;  // of the pending replies and their entries; stored likewise
    std::atomic<Ticket> last_with_reply_ = 0;
    Ticket last_of_default_context_ = 0;
    std::unordered_map<RmaContext, Ticket> last_of_other_contexts_;  // only those that are unconfirmed
    Ticket fenced_ = 0;

    // The smallest ranges that hold all that was written, and all that was read, since everything was last confirmed.
    Block written_;
    Block read_;
    bool is_halted_ = false;
};

}  // namespace tenon::base
