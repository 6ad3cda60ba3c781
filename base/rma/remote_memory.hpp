#pragma once

#include "base/bootstrap/bootstrap.hpp"
#include "base/node/node_control_block.hpp"
#include "base/p2p/am_dispatcher.hpp"
#include "base/p2p/completion.hpp"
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

/// The other ranks' heaps, each attached on first use. Ranks are the world's.
class RemoteMemory final : public WriteProgress {
public:
    /// Offers this rank's key, so the ranks must meet before its first use.
    RemoteMemory(Heap& heap, Bootstrap& bootstrap, EndpointTable& endpoints, AmDispatcher& am_dispatcher,
                 Engine& engine, NodeControlBlock& control_block, const RmaEndpoint::Sizes& sizes);

    /// Null if the rank's transport does not map its heap.
    std::byte* mapped(int rank) {
        std::byte* heap = mappings_[static_cast<std::size_t>(rank)].load(std::memory_order_acquire);
        return heap != nullptr ? heap : map(rank);
    }

    /// Offsets count from the start of the block.
    void put(int rank, RkeyCache& block, std::size_t offset, utils::Bytes source);
    void get(int rank, RkeyCache& block, std::size_t offset, std::span<std::byte> target);
    void atomic(int rank, RkeyCache& block, std::size_t offset, const tenon_atomic& atomic);

    /// The rank's whole heap, for transfers that must not wait. Null unless its transport has provided the memory.
    const framework::Transport::Remote* whole_heap(int rank) { return route(rank).heap(); }

    /// Whether that transport's peers may depend on this rank to receive, when they use its memory.
    [[nodiscard]] bool needs_service(const framework::Transport& transport) const;

    /// Raises the flag at `offset` in the heap, and wakes the rank. It never waits, and `flush` does not cover it.
    AmDispatcher::Ticket signal(int rank, std::size_t offset, std::uint64_t value) {
        if (std::byte* heap = mapped(rank)) [[likely]] {
            raise_flag(heap + offset, value);
            control_block_.wake(rank);
            return 0;
        }
        return send_signal(rank, offset, value);
    }

    /// `flush_transports`, for a caller that must not wait.
    class Flush {
    public:
        explicit Flush(RemoteMemory& memory);

        bool test();

    private:
        struct PendingFlush {
            RmaEndpoint* route;
            PendingWrites::Mark mark;
            AmRmaOrigin::Ticket reply;
        };

        std::span<const std::unique_ptr<framework::Transport>> transports_;  // those that are left
        Completion completion_;
        std::vector<PendingFlush> pending_flushes_;
    };

    [[nodiscard]] bool needs_flush() const {
        const std::span<RmaEndpoint* const> routes = unmapped();
        return !routes.empty() && !std::ranges::all_of(routes, &RmaEndpoint::is_settled);
    }

    /// Completes what has gone through a transport. Inline stores need no more than a release after them.
    void flush_transports() {
        if (needs_flush()) [[unlikely]]
            flush_all_transports();
    }
    void flush_transport_of(int rank);

    /// Even if nothing has been written.
    void flush_all_transports();

    /// Later writes and messages to a rank take effect after the earlier writes to it.
    void fence();
    void fence(int rank);

    void flush_batches() override;

private:
    static void raise_flag(std::byte* at, std::uint64_t value) {
        std::atomic_ref(reinterpret_cast<tenon_flag*>(at)->value).store(value, std::memory_order_release);
    }

    AmDispatcher::Ticket send_signal(int rank, std::size_t offset, std::uint64_t value);
    void receive_signal(const Packet& packet);

    [[nodiscard]] RmaEndpoint* existing_route(int rank) const {
        return routes_[static_cast<std::size_t>(rank)].load(std::memory_order_acquire);
    }
    RmaEndpoint& route(int rank) {
        engine_.require_open("access to another rank's memory");
        RmaEndpoint* const existing = existing_route(rank);
        return existing != nullptr ? *existing : make_route(rank);
    }
    RmaEndpoint& make_route(int rank);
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
    framework::Transport::Region exposed_;  // the whole heap, by the transport that has provided it
    std::vector<std::atomic<std::byte*>> mappings_;
    std::vector<std::atomic<RmaEndpoint*>> routes_;
    std::vector<RmaEndpoint*> unmapped_;  // in the order of their making, and published by the count
    std::atomic<std::size_t> unmapped_count_ = 0;
    std::mutex mutex_;
    std::vector<std::unique_ptr<RmaEndpoint>> owned_;
    AmRmaTarget am_target_;
};

}  // namespace tenon::base
