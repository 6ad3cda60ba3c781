#pragma once

#include "base/rma/am_rma_origin.hpp"
#include "base/rma/pending_writes.hpp"
#include "base/rma/rkey_cache.hpp"

#include <memory>

namespace tenon::base {

/// The two ways to a heap that is not mapped here: the transport's own operations, and the AmRmaOrigin's packets. The
/// packets take what is small on a network, and all that the transport lacks or declines.
///
/// Accesses to one address keep their order, whichever way they take. Others may overtake a write through the
/// transport.
class RmaEndpoint {
public:
    struct Sizes {
        std::size_t batch;          ///< of a packet that writes share
        std::size_t largest_small;  ///< of a put or get that goes as a packet across a network
    };

    /// `heap` is the rank's whole heap, if the transport has provided that. Otherwise it is null.
    RmaEndpoint(Endpoint& peer, RkeyCache::Window heap, AmDispatcher& am_dispatcher, Engine& engine,
                const Sizes& sizes);

    [[nodiscard]] const framework::Transport::Remote* heap() const { return heap_.get(); }
    [[nodiscard]] AmRmaOrigin& am_origin() { return am_origin_; }
    [[nodiscard]] PendingWrites& pending_writes() { return pending_writes_; }

    /// Whether all writes are known to have taken effect.
    [[nodiscard]] bool is_settled() const { return am_origin_.is_settled() && pending_writes_.is_empty(); }

    /// Offsets count from the start of the block.
    void put(RkeyCache& block, std::size_t offset, utils::Bytes source);
    void get(RkeyCache& block, std::size_t offset, std::span<std::byte> target);
    void atomic(RkeyCache& block, std::size_t offset, const tenon_atomic& atomic);

    void flush();
    void fence();

private:
    /// `start` takes a remote, an offset in it and a completion. Returns false if the transport declines.
    template <class Start>
    bool through_transport(RkeyCache& block, std::size_t offset, const char* entry, Start start);
    void flush_transport();

    /// Returns that range of the heap.
    Block flush_overlapping(const RkeyCache& block, std::size_t offset, std::size_t size);

    Endpoint& peer_;
    Engine& engine_;
    const RkeyCache::Window heap_;
    const std::size_t largest_small_;
    PendingWrites pending_writes_;
    AmRmaOrigin am_origin_;
};

}  // namespace tenon::base
