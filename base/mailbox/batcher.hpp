// Aggregation of small mailbox messages. Each thread has one aggregation buffer, a detail::Lane, for each mailbox and
// destination. To "ship" a buffer is to post its unsent bytes as one `batch` packet.
#pragma once

#include "base/mailbox/channel.hpp"

#include <tenon/detail/lane.hpp>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

namespace tenon::base {

/// The library's state for one lane. Only the lane's own thread appends to it or rewinds it. Any thread may ship it, or
/// shut it by setting its limit to zero, which sends the next message through Outbox::send.
struct alignas(utils::false_sharing_size) Batch {
    /// Counts a send as in progress until it returns. The message may wake a thread that destroys the mailbox at once,
    /// and Outbox::close then waits for the count to reach zero. Only the lane's own thread writes the count, and the
    /// release orders the send's last access before the destruction.
    class InUse {
    public:
        explicit InUse(Batch& batch) : sends_(batch.sends) {
            sends_.store(sends_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
        }
        InUse(const InUse&) = delete;
        InUse& operator=(const InUse&) = delete;
        ~InUse() { sends_.store(sends_.load(std::memory_order_relaxed) - 1, std::memory_order_release); }

    private:
        std::atomic<int>& sends_;
    };

    Batch(detail::Lane& its_lane, Channel& its_channel, const void* its_mailbox)
        : lane(its_lane), channel(its_channel), mailbox(its_mailbox) {}

    /// Posts what has been appended since the last call. Returns false if that is nothing. The caller holds the
    /// channel's lock.
    bool ship() {
        const std::size_t end = lane.tail.load(std::memory_order_acquire);
        if (end == shipped) return false;
        channel.post(PacketKind::batch, {lane.data + shipped, end - shipped});
        shipped = end;
        return true;
    }

    /// Ships, and empties the buffer. Call it on the lane's own thread, with the channel's lock held.
    void ship_and_rewind() {
        ship();
        shipped = 0;
        lane.tail.store(0, std::memory_order_relaxed);
    }

    detail::Lane& lane;
    Channel& channel;
    const void* const mailbox;
    const void* const thread = thread_identity();
    std::size_t shipped = 0;  // bytes already posted; guarded by the channel's lock
    std::vector<std::byte> storage;
    std::atomic<int> sends = 0;

    // Used by the lane's own thread:
    bool is_listed = false;
    std::uint64_t polls_at_last_send = ~std::uint64_t{0};
    std::chrono::steady_clock::time_point last_send;
};

/// Makes sure that no message stays in an aggregation buffer. A batch is listed here from when it opens until its
/// thread next polls. If that thread does not poll, the ticker ships the batch.
class Batcher {
public:
    explicit Batcher(Engine& engine) : engine_(engine) {}

    void list(Batch& batch);

    /// Ships the calling thread's batches, and takes them off the list.
    void close_own();

    /// Ships the batches of all threads.
    void ship_all() {
        if (count_.load(std::memory_order_relaxed) != 0) [[unlikely]]
            ship_listed();
    }

    /// Ships the batches of one mailbox, and takes them off the list. No thread may still be sending to that mailbox.
    void close_all_of(const void* mailbox);

    /// Ships all batches, and shuts those that had nothing new.
    Ticker::Need tick();

private:
    void ship_listed();

    template <class Predicate>
    void close_if(Predicate chosen);

    Engine& engine_;
    utils::SpinLock lock_;  // guards `listed_`; a peer's `send_lock` is taken under it
    std::vector<Batch*> listed_;
    std::atomic<std::size_t> count_ = 0;  // the size of `listed_`, for a check without the lock
};

}  // namespace tenon::base
