#pragma once

#include "base/rma/am_rma_origin.hpp"
#include "base/rma/block.hpp"
#include "base/rma/rkey_cache.hpp"
#include "utils/spin_lock.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>

namespace tenon::base {

/// The ranges of one rank's heap for which the transport has accepted writes that have not been flushed. Any thread may
/// call it.
class PendingWrites {
public:
    [[nodiscard]] bool is_empty() const {
        return added_.load(std::memory_order_relaxed) == removed_.load(std::memory_order_acquire);
    }

    /// Whether an access to `range` must flush first: it overlaps a pending write, or the list has grown long.
    [[nodiscard]] bool needs_flush_before(const Block& range) {
        if (is_empty()) return false;
        const std::scoped_lock lock(lock_);
        return ranges_.size() >= 64 || std::ranges::any_of(ranges_, [&](const Block& one) {
                   return one.offset < range.offset + range.size && range.offset < one.offset + one.size;
               });
    }

    void add(const Block& range) {
        const std::scoped_lock lock(lock_);
        ranges_.push_back(range);
        ++added_;
    }

    /// Identifies the ranges that have been added so far. Take a mark before a flush, and pass it to `remove_up_to`
    /// afterwards.
    using Mark = std::uint64_t;
    [[nodiscard]] Mark mark() const { return added_; }

    void remove_up_to(Mark mark) {
        const std::scoped_lock lock(lock_);
        for (; removed_ < mark; ++removed_) ranges_.pop_front();
    }

private:
    // Guards `ranges_` and the writes to both counters. No other lock is taken under it.
    utils::SpinLock lock_;
    std::deque<Block> ranges_;
    std::atomic<std::uint64_t> added_ = 0;
    std::atomic<std::uint64_t> removed_ = 0;
};

/// RMA to one rank whose heap is not mapped into this process. Each access takes one of two paths: the transport's
/// native put, get and atomics, or active messages through AmRmaOrigin. Active messages carry small accesses across a
/// network, and everything that the transport lacks or declines.
///
/// Accesses to the same address keep their order, whichever path they take. An access to another address may overtake a
/// native write.
class RmaEndpoint {
public:
    struct Sizes {
        std::size_t batch;          ///< the size of a packet of aggregated writes
        std::size_t largest_small;  ///< the largest put or get that crosses a network as an active message
    };

    /// `heap` is the remote key of the rank's whole heap, if its transport provides the heap's memory. Otherwise it is
    /// null.
    RmaEndpoint(Endpoint& peer, RkeyCache::Rkey heap, AmDispatcher& am_dispatcher, Engine& engine, const Sizes& sizes);

    [[nodiscard]] const framework::Transport::Remote* heap() const { return heap_.get(); }
    [[nodiscard]] AmRmaOrigin& am_origin() { return am_origin_; }
    [[nodiscard]] PendingWrites& pending_writes() { return pending_writes_; }

    /// Whether all writes are known to have taken effect.
    [[nodiscard]] bool is_flushed() const { return am_origin_.is_flushed() && pending_writes_.is_empty(); }

    /// Offsets count from the start of the block.
    void put(RkeyCache& block, std::size_t offset, utils::Bytes source);
    void get(RkeyCache& block, std::size_t offset, std::span<std::byte> target);
    void atomic(RkeyCache& block, std::size_t offset, const tenon_atomic& atomic);

    /// Waits until all earlier writes have taken effect.
    void flush();

    /// Orders the earlier writes before all later writes and messages to this rank.
    void fence();

private:
    /// Runs a native operation and waits for it. `start` takes the remote key, an offset in its region and a
    /// completion. Returns false if the transport declines.
    template <class Start>
    bool through_transport(RkeyCache& block, std::size_t offset, const char* entry, Start start);
    void flush_transport();

    /// Flushes the native writes if the access must wait for them. Returns the access's range in the heap.
    Block flush_overlapping(const RkeyCache& block, std::size_t offset, std::size_t size);

    Endpoint& peer_;
    Engine& engine_;
    const RkeyCache::Rkey heap_;
    const std::size_t largest_small_;
    PendingWrites pending_writes_;
    AmRmaOrigin am_origin_;
};

}  // namespace tenon::base
