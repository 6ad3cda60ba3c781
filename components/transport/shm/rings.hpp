// The node's message rings, one for each ordered pair of ranks. A reader polls only the rings of recent writers.
//
//   writer                                           reader
//     | -- first message, and an announcement ------> |   it begins to poll the ring
//     | -- messages --------------------------------> |
//     | <-- request for an announcement ------------- |   the ring has been silent from one review to the next
//     |                                               |   silent until the review after that: it stops polling the ring
//     | -- message, and an announcement ------------> |   it polls the ring again
//
// A writer stores its message, loads the count of requests, announces the ring if that count has changed, and wakes the
// reader. While the ring is in use nobody writes that count, so the load hits the writer's cache.
//
// No message is lost, since the reader drops a ring only if it has taken no announcement of it since its last request:
//
// - If the writer's load sees that request, an announcement follows. Its release and the reader's acquire publish the
//   message, and a woken reader polls the ring in the same `receive` that takes the announcement.
// - If not, the writer had issued the message's store before the request was visible. There is no fence between the
//   store and the load, to keep a send as cheap as a store, so the store may still have been in its CPU's store buffer.
//   The reader therefore polls on until the next review, a millisecond or more later, and looks once more before it
//   drops the ring. A store buffer drains in microseconds, and at once when its thread is preempted.
// - The language promises only that a store becomes visible in finite time. So each review also looks at one of the
//   dropped rings, in turn.
#pragma once

#include "components/transport/shm/message_ring.hpp"
#include "components/transport/shm/reply_prefetcher.hpp"

#include <tenon/mca/transport.h>
#include <tenon/mca/adapter.hpp>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

namespace tenon::shm {

/// This rank's ends of the rings. `open_to` and `send` may run beside the other calls, and beside themselves for other
/// readers.
class Rings {
public:
    /// A reader with no more rings than this polls them all, which costs less than reviewing them.
    static constexpr std::size_t few_rings = 4;

    /// The node's memory is also full for the moment in which some rank's allocation fails. So a ring that cannot
    /// commit a page counts as full, and only after `shortage_timeout` of that is a send an error.
    Rings(mca::Host host, std::size_t capacity, std::chrono::seconds shortage_timeout = std::chrono::seconds(5));

    [[nodiscard]] std::size_t largest_message() const { return RingLayout::largest_message(capacity_); }

    struct SendRing {
        RingWriter ring;
        int reader;
        ReplyPrefetcher* prefetcher;
    };

    /// Opens the ring from this rank to `reader`. Call it at most once for each reader.
    SendRing open_to(int reader);

    /// Returns false if the ring is full.
    bool send(SendRing& outgoing, std::uint64_t tag, utils::Bytes payload) {
        if (!outgoing.ring.try_write(tag, payload)) return false;
        if (outgoing.ring.take_announcement_request()) [[unlikely]]
            announce_to(outgoing.reader);
        host_.wake(outgoing.reader);
        outgoing.prefetcher->on_send(outgoing.ring.next_slot());
        return true;
    }

    /// Takes the announcements first, and polls the rings round-robin, so that no writer starves another.
    bool receive(tenon_message& message) {
        if (own_header_->has_announcements.load(std::memory_order_relaxed)) [[unlikely]]
            take_announcements();
        if (has_many_rings_ && ++polls_ % polls_per_clock == 0) [[unlikely]]
            review_if_due();
        for (std::size_t polled = 0; polled < polled_.size(); ++polled) {
            if (++current_ >= polled_.size()) current_ = 0;
            const RecvRing& incoming = *polled_[current_];
            if (!incoming.ring.has_message()) continue;
            incoming.prefetcher->on_receive();
            const utils::Bytes payload = incoming.ring.payload();
            message = {
                .source = incoming.rank, .tag = incoming.ring.tag(), .data = payload.data(), .size = payload.size()};
            return true;
        }
        return false;
    }

    void consume() {
        RecvRing& incoming = *polled_[current_];
        incoming.state = State::used;
        if (incoming.ring.pop()) host_.wake(incoming.rank);
    }

    /// How many rings an empty poll reads.
    [[nodiscard]] std::size_t polled_rings() const { return polled_.size(); }

private:
    using Clock = std::chrono::steady_clock;
    using Word = std::atomic<std::uint64_t>;

    static constexpr unsigned polls_per_clock = 64;

    /// A message or an announcement makes a ring `used`, and each review moves it on by one state.
    enum class State : std::uint8_t { used, silent, requested, dropped };

    struct RecvRing {
        RingReader ring;
        int rank;
        ReplyPrefetcher* prefetcher;
        State state = State::dropped;
    };

    /// Begins a rank's announcements. A bitmap follows it, with one bit for each local rank. A writer sets its bit and
    /// then `has_announcements`, and the reader clears them in the opposite order, so it misses no bit. All four are
    /// read-modify-writes, the writer's with release and the reader's with acquire. So the reader sees the message and
    /// the committed pages of every writer that has written the word, and not only those of the last.
    struct alignas(Word) Header {
        std::atomic<bool> has_announcements;
        int rank;  // its owner's, written before the owner announces anything
    };

    [[nodiscard]] Header& header_of(std::size_t local_rank) const;
    [[nodiscard]] std::span<Word> bitmap_of(std::size_t local_rank) const;
    [[nodiscard]] std::byte* ring_between(std::size_t local_writer, std::size_t local_reader) const;
    [[gnu::noinline]] void announce_to(int reader) const;
    [[gnu::noinline]] void take_announcements();
    [[gnu::noinline]] void review_if_due();
    RecvRing& ring_from(std::size_t local_writer);
    void mark_used(RecvRing& incoming);

    mca::Host host_;
    std::size_t capacity_;
    std::chrono::seconds shortage_timeout_;
    std::size_t local_rank_;
    std::size_t local_ranks_;
    std::size_t bitmap_words_;
    std::size_t announcements_stride_;
    std::size_t ring_stride_;
    std::byte* announcements_;
    std::byte* rings_;
    Header* own_header_;
    std::vector<ReplyPrefetcher> prefetchers_;  // by local rank

    // Only the thread that receives uses the rest.
    std::vector<RecvRing*> polled_;  // all that are not `dropped`
    std::size_t current_ = 0;
    bool has_many_rings_ = false;
    unsigned polls_ = 0;
    std::size_t reviews_ = 0;
    Clock::time_point next_review_;
    std::deque<RecvRing> opened_;
    std::vector<RecvRing*> by_writer_;  // by local rank; null until its first announcement
};

}  // namespace tenon::shm
