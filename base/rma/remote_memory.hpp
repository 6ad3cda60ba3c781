#pragma once

#include "base/bootstrap/bootstrap.hpp"
#include "base/node/node_control_block.hpp"
#include "base/p2p/am_dispatcher.hpp"
#include "base/p2p/completion.hpp"
#include "base/p2p/rendezvous.hpp"
#include "base/rma/am_rma_target.hpp"
#include "base/rma/heap.hpp"
#include "base/rma/rma_endpoint.hpp"

#include <tenon/mca/team.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

namespace tenon::base {

/// The entry point for puts, gets and atomics on any rank's heap. A heap that is mapped into this process is accessed
/// by loads and stores, and any other through an RmaEndpoint. Each heap is attached on first use. Ranks are the
/// world's.
class RemoteMemory final : public HeapAccess {
public:
    /// Publishes this rank's remote key through the bootstrap, so all ranks must pass a bootstrap barrier before the
    /// first access.
    RemoteMemory(Heap& heap, Bootstrap& bootstrap, EndpointTable& endpoints, AmDispatcher& am_dispatcher,
                 Engine& engine, NodeControlBlock& control_block, const RmaEndpoint::Sizes& sizes);

    /// Null if the rank's transport does not map its heap.
    std::byte* mapped(int rank) override {
        std::byte* heap = mappings_[static_cast<std::size_t>(rank)].load(std::memory_order_acquire);
        return heap != nullptr ? heap : map(rank);
    }

    /// Offsets count from the start of the block.
    void put(int rank, RkeyCache& block, std::size_t offset, utils::Bytes source);
    void get(int rank, RkeyCache& block, std::size_t offset, std::span<std::byte> target);
    void atomic(int rank, RkeyCache& block, std::size_t offset, const tenon_atomic& atomic);

    /// The remote key of the rank's whole heap, for transfers that must not wait for a block's key. It is null unless
    /// the rank's transport provides the heap's memory.
    const framework::Transport::Remote* whole_heap(int rank) override { return rma_endpoint(rank).heap(); }
    [[nodiscard]] utils::Bytes heap_shared_through(const framework::Transport& transport) const override {
        return registered_ && &transport == heap_.provider() ? heap_.bytes() : utils::Bytes();
    }

    /// Whether RMA to this rank over that transport may need this rank to poll. If so, the progress thread watches the
    /// transport.
    [[nodiscard]] bool needs_service(const framework::Transport& transport) const;

    /// Stores `value` in the flag at `offset` in the rank's heap, and wakes the rank. It never waits, and a flush does
    /// not cover it.
    AmDispatcher::Ticket signal(int rank, std::size_t offset, std::uint64_t value) {
        if (std::byte* heap = mapped(rank)) [[likely]] {
            set_flag(heap + offset, value);
            control_block_.wake(rank);
            return 0;
        }
        return send_signal(rank, offset, value);
    }

    /// A non-blocking flush of all transports and all ranks.
    class Flush {
    public:
        explicit Flush(RemoteMemory& memory);

        /// Advances the flush. Returns true once it is complete.
        bool test();

    private:
        struct PendingFlush {
            RmaEndpoint* rma_endpoint;
            PendingWrites::Mark mark;
            AmRmaOrigin::Ticket reply;
        };

        std::span<const std::unique_ptr<framework::Transport>> transports_;  // those not yet flushed
        Completion completion_;
        std::vector<PendingFlush> pending_flushes_;
    };

    [[nodiscard]] bool needs_flush() const {
        const std::span<RmaEndpoint* const> unmapped_endpoints = unmapped();
        return !unmapped_endpoints.empty() && !std::ranges::all_of(unmapped_endpoints, &RmaEndpoint::is_flushed);
    }

    /// Waits until the writes that went through a transport have taken effect. Stores to a mapped heap need only a
    /// release fence.
    void flush_transports() {
        if (needs_flush()) [[unlikely]]
            flush_all_transports();
    }
    void flush_transport_of(int rank);

    /// Flushes every transport, even if nothing has been written through this object.
    void flush_all_transports();

    /// Later writes and messages to a rank take effect after the earlier writes to it.
    void fence();
    void fence(int rank);

private:
    static void set_flag(std::byte* at, std::uint64_t value) {
        std::atomic_ref(reinterpret_cast<tenon_flag*>(at)->value).store(value, std::memory_order_release);
    }

    AmDispatcher::Ticket send_signal(int rank, std::size_t offset, std::uint64_t value);
    void receive_signal(const Packet& packet);

    [[nodiscard]] RmaEndpoint* find_rma_endpoint(int rank) const {
        return rma_endpoints_[static_cast<std::size_t>(rank)].load(std::memory_order_acquire);
    }
    RmaEndpoint& rma_endpoint(int rank) {
        engine_.require_open("access to another rank's memory");
        RmaEndpoint* const existing = find_rma_endpoint(rank);
        return existing != nullptr ? *existing : make_rma_endpoint(rank);
    }
    RmaEndpoint& make_rma_endpoint(int rank);
    std::byte* map(int rank);

    [[nodiscard]] std::span<RmaEndpoint* const> unmapped() const {
        return std::span(unmapped_).first(unmapped_count_.load(std::memory_order_acquire));
    }

    Heap& heap_;
    Bootstrap& bootstrap_;
    EndpointTable& endpoints_;
    AmDispatcher& am_dispatcher_;
    Engine& engine_;
    NodeControlBlock& control_block_;
    const RmaEndpoint::Sizes sizes_;
    framework::Transport::Region registered_;  // the whole heap, registered with the transport that provides it

    // The tables below are filled in under `mutex_`, and read without it, with acquire. The first two are indexed by
    // rank.
    std::vector<std::atomic<std::byte*>> mappings_;
    std::vector<std::atomic<RmaEndpoint*>> rma_endpoints_;
    std::vector<RmaEndpoint*> unmapped_;  // the endpoints of unmapped heaps; `unmapped_count_` publishes each entry
    std::atomic<std::size_t> unmapped_count_ = 0;

    // Serialises the creation of endpoints, and guards `owned_`. EndpointTable's mutex, and the locks inside the
    // bootstrap, the transports and their registration caches, are taken under it.
    std::mutex mutex_;
    std::vector<std::unique_ptr<RmaEndpoint>> owned_;
    AmRmaTarget am_target_;
};

}  // namespace tenon::base
