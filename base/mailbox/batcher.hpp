#pragma once

#include "base/mailbox/channel.hpp"

#include <tenon/detail/lane.hpp>

#include <atomic>
#include <chrono>
#include <memory>
#include <vector>

namespace tenon::base {

/// The library's side of a lane. Its thread alone appends, and rewinds it; any thread may ship it or shut it.
struct alignas(utils::false_sharing_size) Batch {
    /// Marks a send for its whole length. Its message may wake a thread that destroys the mailbox at once, and that
    /// thread then waits here for the send to return. Only the lane's own thread writes the count.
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

    /// Under the channel's lock: posts what has been appended since the last time. Returns false if that is nothing.
    bool ship() {
        const std::size_t end = lane.tail.load(std::memory_order_acquire);
        if (end == shipped) return false;
        channel.post(PacketKind::batch, {lane.data + shipped, end - shipped});
        shipped = end;
        return true;
    }

    /// Under the channel's lock, on the lane's own thread.
    void ship_and_rewind() {
        ship();
        shipped = 0;
        lane.tail.store(0, std::memory_order_relaxed);
    }

    detail::Lane& lane;
    Channel& channel;
    const void* const mailbox;
    const void* const thread = thread_identity();
    std::size_t shipped = 0;  // under the channel's lock
    std::vector<std::byte> storage;
    std::atomic<int> sends = 0;

    // The thread's own:
    bool is_listed = false;
    std::uint64_t polls_at_last_send = ~std::uint64_t{0};
    std::chrono::steady_clock::time_point last_send;
};

/// Sees to it that no message waits in a batch: each is listed here from when it opens until its thread polls.
class Batcher {
public:
    explicit Batcher(Engine& engine) : engine_(engine) {}

    void list(Batch& batch);

    /// Ships and closes the calling thread's.
    void close_own();

    /// Ships those of all threads.
    void ship_all() {
        if (count_.load(std::memory_order_relaxed) != 0) [[unlikely]]
            ship_listed();
    }

    /// Ships and forgets those of a mailbox that no thread sends to any more.
    void close_all_of(const void* mailbox);

    /// Ships all, and shuts those that have gone quiet.
    Ticker::Need tick();

private:
    void ship_listed();

    template <class Predicate>
    void close_if(Predicate chosen);

    Engine& engine_;
    utils::SpinLock lock_;  // taken before a channel's
    std::vector<Batch*> listed_;
    std::atomic<std::size_t> count_ = 0;
};

}  // namespace tenon::base
