#pragma once

#include "base/memory/heap.hpp"
#include "base/memory/order.hpp"
#include "base/peers/messenger.hpp"

#include <atomic>
#include <map>
#include <mutex>
#include <utility>

namespace tenon::base {

/// Carries out other ranks' orders on this rank's heap, on whichever thread receives them. It trusts no number in them.
class Steward {
public:
    Steward(Heap& heap, Peers& peers, Messenger& messenger, std::atomic<std::uint64_t>& heap_releases);
    Steward(const Steward&) = delete;
    Steward& operator=(const Steward&) = delete;
    ~Steward();

private:
    void serve(const Packet& packet);
    void serve(int rank, const Order& order, utils::Bytes& rest);
    [[nodiscard]] std::span<std::byte> range(int rank, std::uint64_t offset, std::uint64_t size) const;
    std::uint64_t apply(int rank, const Order& order, utils::Bytes& rest) const;
    void send_key(int rank, std::span<std::byte> block);
    void answer(int rank, utils::Bytes receipt) { messenger_.send(rank, {PacketKind::receipt, 0, 0}, receipt); }
    void close(std::span<std::byte> block);

    Heap& heap_;
    Peers& peers_;
    Messenger& messenger_;
    std::atomic<std::uint64_t>& heap_releases_;  // of the whole node
    std::mutex mutex_;
    std::map<std::pair<const std::byte*, const framework::Transport*>, framework::Transport::Region> exposed_;
};

}  // namespace tenon::base
