#pragma once

#include "framework/transport/transport.hpp"
#include "utils/pages.hpp"
#include "utils/spin_lock.hpp"

#include <tenon/runtime.hpp>

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace tenon::base {

/// The connection to one rank: the transport that serves it, and that transport's own endpoint handle.
struct alignas(utils::false_sharing_size) Endpoint {
    Endpoint(int peer_rank, framework::Transport& its_transport, void* its_endpoint)
        : rank(peer_rank), transport(its_transport), endpoint(its_endpoint) {}

    [[nodiscard]] bool crosses_nodes() const { return transport.declares(TENON_TRANSPORT_CROSSES_NODES); }
    [[nodiscard]] std::size_t largest_packet() const { return transport.traits().largest_message; }

    /// The most data that a packet carries eagerly behind a header of that size. `setting` overrides the default, which
    /// is 8 KiB, or more if the transport advises that.
    [[nodiscard]] std::size_t eager_size(std::optional<std::size_t> setting, std::size_t header) const {
        const std::size_t usual = std::max<std::size_t>(8192, transport.traits().eager_size);
        return std::min(largest_packet() - header, setting.value_or(usual));
    }

    const int rank;
    framework::Transport& transport;
    void* const endpoint;

    /// Serialises the transport's `send` on this endpoint, and guards all that is queued for it, by AmDispatcher,
    /// Rendezvous, TagSender and each mailbox's SendQueue. They share one lock so that an unaggregated message takes
    /// only one. Under it, only leaf locks and those inside the transport and its registration cache are taken.
    utils::SpinLock send_lock;
};

/// The job's open transports, and the endpoint of each rank. A rank is connected on first use, by the first transport
/// that reaches it. Any thread may call it.
class EndpointTable {
public:
    using Transports = std::vector<std::unique_ptr<framework::Transport>>;

    /// `transports` is in order of preference.
    EndpointTable(Transports transports, int ranks)
        : transports_(std::move(transports)), by_rank_(static_cast<std::size_t>(ranks)) {}

    [[nodiscard]] const Transports& transports() const { return transports_; }

    /// Their identities, and those of their wrappers, for a stall report.
    [[nodiscard]] std::string describe_transports() const;
    [[nodiscard]] int size() const { return static_cast<int>(by_rank_.size()); }

    Endpoint& operator[](int rank) {
        Endpoint* peer = connected(rank);
        return peer != nullptr ? *peer : connect(rank);
    }

    /// Null before first use.
    [[nodiscard]] Endpoint* connected(int rank) const {
        return by_rank_[static_cast<std::size_t>(rank)].load(std::memory_order_acquire);
    }

    /// The largest message that every transport can send.
    [[nodiscard]] std::size_t largest_message() const;

    [[nodiscard]] RegistrationCounters registration_counters() const;

private:
    Endpoint& connect(int rank);

    Transports transports_;
    std::vector<std::atomic<Endpoint*>> by_rank_;  // stored with release under `mutex_`, and read without it

    // Serialises connecting, and guards `owned_`. It is held during the transport's `connect`.
    std::mutex mutex_;
    std::vector<std::unique_ptr<Endpoint>> owned_;
};

}  // namespace tenon::base
