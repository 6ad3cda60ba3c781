#pragma once

#include "base/p2p/shared_batch.hpp"
#include "base/rma/heap.hpp"
#include "base/rma/rma_header.hpp"

#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>
#include <utility>

namespace tenon::base {

/// The target's side of RMA by active messages; rma_header.hpp has the protocol. It executes other ranks' requests on
/// this rank's heap, on whichever thread receives them. Every offset and size in a request is validated.
class AmRmaTarget {
public:
    AmRmaTarget(Heap& heap, EndpointTable& endpoints, AmDispatcher& am_dispatcher, std::size_t batch_size,
                std::atomic<std::uint64_t>& heap_releases);
    AmRmaTarget(const AmRmaTarget&) = delete;
    AmRmaTarget& operator=(const AmRmaTarget&) = delete;
    ~AmRmaTarget();

private:
    void serve(const Packet& packet);
    void serve(int rank, const RmaHeader& header, utils::Bytes& rest);
    void put(int rank, const RmaHeader& header, utils::Bytes& rest) const;
    [[nodiscard]] std::span<std::byte> range(int rank, std::uint64_t offset, std::uint64_t size) const;
    std::uint64_t apply(int rank, const RmaHeader& header, utils::Bytes& rest) const;
    void send_key(int rank, std::span<std::byte> block);
    void send_reply(int rank, utils::Bytes reply, utils::Bytes more = {});
    void close(std::span<std::byte> block);

    Heap& heap_;
    EndpointTable& endpoints_;
    AmDispatcher& am_dispatcher_;
    std::atomic<std::uint64_t>& heap_releases_;  // counts the blocks freed by all ranks of the node

    // The replies to the packet that is being served, by rank. The ReceiveLoop's lock guards them.
    const std::size_t batch_size_;
    std::unordered_map<int, SharedBatch> replies_;
    SharedBatch* open_replies_ = nullptr;  // null until that packet's first reply

    // Guards `registered_`. `send_key` takes it under the ReceiveLoop's lock. A reply batch's lock, and the locks
    // inside the transports and their registration caches, are taken under it.
    std::mutex mutex_;

    // The blocks whose remote keys other ranks have asked for, by address and transport.
    std::map<std::pair<const std::byte*, const framework::Transport*>, framework::Transport::Region> registered_;
};

}  // namespace tenon::base
