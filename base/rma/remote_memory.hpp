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

    /// The short path of `put`, for a stream of words across a network. The offset is in the heap. Returns false, and
    /// does nothing, if the word needs the whole of `put`.
    bool try_put_word(int rank, std::size_t offset, std::uint64_t word, RmaContext context);

    /// Offsets count from the start of the block. RmaEndpoint describes the arguments.
    void put(int rank, RkeyCache& block, std::size_t offset, utils::Bytes source, const PutSignal* signal,
             RmaMode mode);
    void get(int rank, RkeyCache& block, std::size_t offset, std::span<std::byte> target, RmaMode mode);
    void atomic(int rank, RkeyCache& block, std::size_t offset, const tenon_atomic& atomic, RmaContext context);
    void start_atomic(int rank, RkeyCache& block, std::size_t offset, const tenon_atomic& atomic,
                      std::span<std::byte> fetched, RmaContext context);

    /// Whether reads of that rank's heap must call `note_own_read`, and so cannot be inline. They must if it is this
    /// rank, and other ranks' writes may arrive only while it polls.
    [[nodiscard]] bool polls_in_reads_of(int rank) const { return rank == own_rank_ && engine_.handoff().is_open(); }

    /// Polls now and then, so that a loop which reads its own memory receives the write that it waits for.
    void note_own_read(const void* address, std::size_t size);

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

    /// A non-blocking flush of one context, at all ranks. It visits only those that have operations outstanding.
    class Flush {
    public:
        explicit Flush(RemoteMemory& memory, RmaContext context = all_contexts);

        /// Advances the flush. Returns true once it is complete.
        bool test();

    private:
        RemoteMemory& memory_;
        std::vector<RmaEndpoint::Flush> unfinished_;
    };

    [[nodiscard]] bool needs_flush() const { return !active_.native.empty() || !active_.by_message.empty(); }

    /// Waits until the context's operations that went through a transport are complete, and have taken effect. Stores
    /// to a mapped heap need only a release fence.
    void flush_transports(RmaContext context = all_contexts) {
        if (needs_flush()) [[unlikely]]
            flush_active(context);
    }
    void flush_transport_of(int rank, RmaContext context = all_contexts) {
        if (needs_flush()) [[unlikely]]
            flush_one(rank, context);
    }

    /// Flushes every transport, even if nothing has been written through this object.
    void flush_all_transports();

    /// Later writes and messages to a rank take effect after the context's earlier writes to it.
    void fence(RmaContext context = all_contexts);
    void fence_at(int rank);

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

    [[nodiscard]] std::vector<int> active_ranks();
    void flush_active(RmaContext context);
    void flush_one(int rank, RmaContext context);
    void halt() noexcept;

    /// Runs an action that may wait. If it throws, the caller may free the buffers of the operations that it has
    /// started. So if there may be any, this fails the job, and stops those operations.
    template <class Action>
    auto halting_on_error(Action action);
    RmaEndpoint& rma_endpoint_for(int rank, RmaMode mode);

    Heap& heap_;
    Bootstrap& bootstrap_;
    EndpointTable& endpoints_;
    AmDispatcher& am_dispatcher_;
    Engine& engine_;
    NodeControlBlock& control_block_;
    const int own_rank_;
    const RmaEndpoint::Sizes sizes_;
    framework::Transport::Region registered_;  // the whole heap, registered with the transport that provides it

    // These tables are indexed by rank. They are filled in under `mutex_`, and read without it, with acquire.
    std::vector<std::atomic<std::byte*>> mappings_;
    std::vector<std::atomic<RmaEndpoint*>> rma_endpoints_;
    RmaEndpoint::ActiveRanks active_;
    std::atomic<bool> has_started_any_ = false;  // whether any operation has been started without waiting

    // Serialises the creation of endpoints, and guards `owned_`. EndpointTable's mutex, and the locks inside the
    // bootstrap, the transports and their registration caches, are taken under it.
    std::mutex mutex_;
    std::vector<std::unique_ptr<RmaEndpoint>> owned_;
    AmRmaTarget am_target_;
};

}  // namespace tenon::base
