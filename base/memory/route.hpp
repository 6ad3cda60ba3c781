#pragma once

#include "base/memory/courier.hpp"
#include "base/memory/unflushed.hpp"
#include "base/memory/windows.hpp"

#include <memory>

namespace tenon::base {

/// The two ways to a heap that is not mapped here: the transport's own operations, and the Courier's packets. The
/// packets take what is small on a network, and all that the transport lacks or declines.
///
/// Accesses to one address keep their order, whichever way they take. Others may overtake a write through the
/// transport.
class Route {
public:
    struct Sizes {
        std::size_t batch;          ///< of a packet that writes share
        std::size_t largest_small;  ///< of a put or get that goes as a packet across a network
    };

    /// `heap` is the rank's whole heap, if the transport has provided that. Otherwise it is null.
    Route(Peer& peer, Windows::Window heap, Messenger& messenger, Engine& engine, const Sizes& sizes);

    [[nodiscard]] const framework::Transport::Remote* heap() const { return heap_.get(); }
    [[nodiscard]] Courier& courier() { return courier_; }
    [[nodiscard]] Unflushed& unflushed() { return unflushed_; }

    /// Whether all writes are known to have taken effect.
    [[nodiscard]] bool is_settled() const { return courier_.is_settled() && unflushed_.is_empty(); }

    /// Offsets count from the start of the block.
    void put(Windows& block, std::size_t offset, utils::Bytes source);
    void get(Windows& block, std::size_t offset, std::span<std::byte> target);
    void atomic(Windows& block, std::size_t offset, const tenon_atomic& atomic);

    void flush();
    void fence();

private:
    /// `start` takes a remote, an offset in it and a completion. Returns false if the transport declines.
    template <class Start>
    bool through_transport(Windows& block, std::size_t offset, const char* entry, Start start);
    void flush_transport();

    /// Returns that range of the heap.
    Block clear_way(const Windows& block, std::size_t offset, std::size_t size);

    Peer& peer_;
    Engine& engine_;
    const Windows::Window heap_;
    const std::size_t largest_small_;
    Unflushed unflushed_;
    Courier courier_;
};

}  // namespace tenon::base
