#pragma once

#include "base/p2p/am_dispatcher.hpp"
#include "base/rma/heap.hpp"
#include "base/rma/rma_header.hpp"

#include <atomic>
#include <map>
#include <mutex>
#include <utility>

namespace tenon::base {

/// Carries out other ranks' orders on this rank's heap, on whichever thread receives them. It trusts no number in them.
class AmRmaTarget {
public:
    AmRmaTarget(Heap& heap, EndpointTable& endpoints, AmDispatcher& am_dispatcher,
                std::atomic<std::uint64_t>& heap_releases);
    AmRmaTarget(const AmRmaTarget&) = delete;
    AmRmaTarget& operator=(const AmRmaTarget&) = delete;
    ~AmRmaTarget();

private:
    void serve(const Packet& packet);
    void serve(int rank, const RmaHeader& order, utils::Bytes& rest);
    [[nodiscard]] std::span<std::byte> range(int rank, std::uint64_t offset, std::uint64_t size) const;
    std::uint64_t apply(int rank, const RmaHeader& order, utils::Bytes& rest) const;
    void send_key(int rank, std::span<std::byte> block);
    void answer(int rank, utils::Bytes reply) { am_dispatcher_.send(rank, {PacketKind::rma_reply, 0, 0}, reply); }
    void close(std::span<std::byte> block);

    Heap& heap_;
    EndpointTable& endpoints_;
    AmDispatcher& am_dispatcher_;
    std::atomic<std::uint64_t>& heap_releases_;  // of the whole node
    std::mutex mutex_;
    std::map<std::pair<const std::byte*, const framework::Transport*>, framework::Transport::Region> exposed_;
};

}  // namespace tenon::base
