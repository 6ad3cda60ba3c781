#pragma once

#include "base/p2p/aggregator.hpp"
#include "base/p2p/am_dispatcher.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>

namespace tenon::base {

/// An aggregation buffer for one rank and one kind of packet, which all threads share. A packet is a sequence of
/// records, and records arrive in the order in which they were added. Adding never waits: see AmDispatcher::send.
class SharedBatch final : Batch {
public:
    /// When a record leaves, together with those before it.
    enum class Departure : std::uint8_t {
        now,
        by_policy,  ///< now if it is a lone one, and otherwise as `later`
        later,      ///< when the buffer is full, at `flush`, when this thread polls, or at the next tick
        at_flush,   ///< when the buffer is full, or at `flush`, which the caller is about to call
    };

    /// `capacity` is the size of a full packet. A longer record is sent alone, and must fit the transport.
    SharedBatch(AmDispatcher& am_dispatcher, int rank, WireTag wire_tag, std::size_t capacity)
        : Batch(own_lane_, own_lock_, capacity, nullptr),
          am_dispatcher_(am_dispatcher),
          rank_(rank),
          wire_tag_(wire_tag) {}
    SharedBatch(const SharedBatch&) = delete;
    SharedBatch& operator=(const SharedBatch&) = delete;
    ~SharedBatch() { am_dispatcher_.aggregator().unlist(*this); }

    /// Adds a record of two parts. `in_order` runs under the lock as the record takes its place, for bookkeeping that
    /// must have the records' order.
    template <class InOrder>
    void add(utils::Bytes header, utils::Bytes body, Departure departure, InOrder in_order) {
        const std::size_t size = header.size() + body.size();
        std::unique_lock lock(own_lock_);
        const bool stays = departure == Departure::by_policy ? is_worth_aggregating(size) : departure != Departure::now;
        if (filled() + size > capacity()) [[unlikely]]
            flush_and_rewind();
        const std::size_t end = filled() + size;
        if (end > own_lane_.limit.load(std::memory_order_relaxed)) open(std::max(end, std::min(2 * end, capacity())));
        in_order();
        own_lane_.try_append(header, false);
        own_lane_.try_append(body, false);
        if (!stays) return flush_and_shut();
        if (departure == Departure::at_flush) return;
        lock.unlock();
        this_thread.has_shared_batches = true;
        if (!is_listed()) am_dispatcher_.aggregator().list(*this);
    }
    void add(utils::Bytes header, utils::Bytes body, Departure departure) {
        add(header, body, departure, [] {});
    }

    /// Sends the records that wait.
    void flush() {
        if (filled() == 0) return;
        const std::scoped_lock lock(own_lock_);
        flush_and_shut();
    }

    /// The caller may use this lock for state of its own, but must not hold it during the calls above. The Aggregator's
    /// lock comes before it, and the peer's `send_lock` after it.
    [[nodiscard]] utils::SpinLock& lock() { return own_lock_; }

private:
    [[nodiscard]] std::size_t filled() const { return own_lane_.tail.load(std::memory_order_relaxed); }

    void flush_and_shut() {
        own_lane_.limit.store(0, std::memory_order_relaxed);
        flush_and_rewind();
    }
    void post(utils::Bytes packet) override { am_dispatcher_.send(rank_, wire_tag_, packet); }

    detail::Lane own_lane_;
    utils::SpinLock own_lock_;
    AmDispatcher& am_dispatcher_;
    const int rank_;
    const WireTag wire_tag_;
};

}  // namespace tenon::base
