#pragma once

#include "base/rma/am_rma_origin.hpp"
#include "base/rma/block.hpp"
#include "base/rma/native_operations.hpp"
#include "base/rma/rkey_cache.hpp"

#include <cstdint>

namespace tenon::base {

/// RMA to one rank whose heap is not mapped into this process. Each access takes one of two paths: the transport's
/// native put, get and atomics, or active messages through AmRmaOrigin. Active messages carry small accesses across a
/// network, and everything that the transport lacks or declines.
///
/// A rank whose transport reaches its heap unaided may have no progress thread, and would leave an active message
/// unanswered while it computes. Signals, started atomics and floating-point adds to it are made of blocking native
/// operations.
///
/// Accesses to the same address keep their order, whichever path they take, unless both only read. Accesses to
/// different addresses may overtake each other.
class RmaEndpoint {
public:
    struct Sizes {
        std::size_t batch;             ///< the size of a packet of aggregated requests or replies
        std::size_t largest_small;     ///< the largest put or get that crosses a network as an active message
        bool is_network_rdma = false;  ///< whether the target's card serves a get without the target's CPU
    };

    /// The ranks that have operations outstanding, on each path. An operation may move from the first path to the
    /// second, so read them in this order.
    struct ActiveRanks {
        ActiveList<int> native;
        ActiveList<int> by_message;
    };

    /// `heap` is the remote key of the rank's whole heap, if its transport provides the heap's memory. Otherwise it is
    /// null. `is_served` says that the rank has a progress thread.
    RmaEndpoint(Endpoint& peer, RkeyCache::Rkey heap, bool is_served, AmDispatcher& am_dispatcher, Engine& engine,
                const Sizes& sizes, ActiveRanks& active);

    [[nodiscard]] const framework::Transport::Remote* heap() const { return heap_.get(); }
    [[nodiscard]] AmRmaOrigin& am_origin() { return am_origin_; }

    /// Whether a put of one word may go straight to `am_origin`.
    [[nodiscard]] bool sends_words_as_messages() const {
        return largest_small_ >= sizeof(std::uint64_t) && native_.is_empty();
    }

    /// Offsets count from the start of the block. `signal` may be null. With one, `source` may be empty, and the signal
    /// also follows the context's earlier puts.
    void put(RkeyCache& block, std::size_t offset, utils::Bytes source, const PutSignal* signal, RmaMode mode);
    void get(RkeyCache& block, std::size_t offset, std::span<std::byte> target, RmaMode mode);
    void atomic(RkeyCache& block, std::size_t offset, const tenon_atomic& atomic, RmaContext context);
    void start_atomic(RkeyCache& block, std::size_t offset, const tenon_atomic& atomic, std::span<std::byte> fetched,
                      RmaContext context);

    /// A non-blocking flush of one context's earlier operations.
    class Flush {
    public:
        Flush(RmaEndpoint& endpoint, RmaContext context);

        /// Advances the flush. Returns true once it is complete.
        bool test();

    private:
        RmaEndpoint* endpoint_;
        RmaContext context_;
        NativeOperations::Serial native_up_to_;  // 0 once they are done
        AmRmaOrigin::Ticket ticket_;
    };

    /// Orders the context's earlier writes before all later accesses and messages to this rank.
    void fence(RmaContext context);

private:
    using Operation = NativeOperations::Operation;

    /// Waits for the native operations that an access must not overtake. Returns its range in the heap.
    Block order_after_native(const RkeyCache& block, std::size_t offset, std::size_t size, bool writes);

    /// Starts a native operation, and with `waits` waits for its completion. `operation` has the state that follows the
    /// completion. `start` takes the remote key, an offset in its region and a completion. Returns false if the
    /// transport declines.
    template <class Start>
    bool through_transport(RkeyCache& block, Operation operation, bool waits, const char* entry, Start start);

    void add_by_compare_exchange(RkeyCache& block, std::size_t offset, const tenon_atomic& add, RmaContext context);

    Endpoint& peer_;
    Engine& engine_;
    const RkeyCache::Rkey heap_;
    const bool avoids_messages_;
    const std::size_t largest_small_;
    const bool is_over_rdma_;
    AmRmaOrigin am_origin_;
    NativeOperations native_;
};

}  // namespace tenon::base
