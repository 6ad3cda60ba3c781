#pragma once

#include "components/common/network/addresses.hpp"
#include "components/common/network/connection_monitor.hpp"
#include "components/transport/tcp/connector.hpp"
#include "components/transport/tcp/receiver.hpp"
#include "components/transport/tcp/region_table.hpp"
#include "components/transport/tcp/sender.hpp"
#include "utils/spin_lock.hpp"

#include <tenon/mca/transport.hpp>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

namespace tenon::tcp {

/// The transport.h interface on plain TCP sockets. frame.hpp has the protocol. The locks, in order:
///
///   poll_lock_, Peer::lock, the leaves
class Transport {
public:
    using Endpoint = Peer;

    /// It comes after the transports of an RDMA card, where the node has one.
    static int query(mca::Host /*host*/) { return 30; }
    static std::size_t prepare_job(mca::Host /*host*/, std::span<std::byte> room) {
        return network::make_job_token(room);
    }

    Transport(mca::Host host, tenon_transport_traits& traits);
    Transport(const Transport&) = delete;
    Transport& operator=(const Transport&) = delete;
    ~Transport();

    Peer& connect(int rank) { return peers_[rank]; }

    bool send(Peer& peer, std::uint64_t tag, utils::Bytes message);
    tenon_status receive(tenon_message& message);
    static void consume() {}  // the next `receive` reuses the memory

    tenon_status send_data(Peer& peer, const tenon_message* announcement, std::uint64_t id, utils::Bytes data,
                           tenon_completion& completion) {
        return sender_.send_data(peer, announcement, id, data, completion);
    }
    tenon_status receive_data(Peer& peer, std::uint64_t id, std::byte* target, std::size_t size,
                              tenon_completion* completion);
    void cancel_data(Peer& peer, const tenon_completion& completion);

    void register_region(tenon_region& region);
    void deregister_region(tenon_region& region) { regions_.remove(*static_cast<Region*>(region.handle)); }
    tenon_remote attach(Peer& peer, utils::Bytes key) const;
    static void detach(tenon_remote& remote);

    tenon_status put(const tenon_remote& remote, std::uint64_t offset, utils::Bytes source,
                     tenon_completion& completion);
    tenon_status get(const tenon_remote& remote, std::uint64_t offset, std::span<std::byte> target,
                     tenon_completion& completion);
    tenon_status flush(Peer* peer, tenon_completion& completion) { return sender_.flush(peer, completion); }

    tenon_status prepare_sleep(int& descriptor);
    void halt();

private:
    struct OwnMessage {
        std::uint64_t tag = 0;
        std::vector<std::byte> bytes;
    };

    bool send_to_self(std::uint64_t tag, utils::Bytes message);
    void receive_from_self(tenon_message& message);

    mca::Host host_;
    const int rank_;
    const std::chrono::nanoseconds connect_timeout_;
    RegionTable regions_;
    PeerTable peers_;
    network::ConnectionMonitor monitor_;
    Poller poller_;
    Connector connector_;
    Sender sender_;

    // The messages from this rank to itself, which need no socket.
    utils::SpinLock own_lock_;  // guards `own_messages_`; no lock is taken under it
    std::deque<OwnMessage> own_messages_;
    std::atomic<bool> has_own_messages_ = false;  // written under `own_lock_`

    /// Serialises `receive`, `prepare_sleep` and `halt`, and guards the members below. Its holder is the polling
    /// thread.
    alignas(utils::false_sharing_size) utils::SpinLock poll_lock_;
    Receiver receiver_;
    OwnMessage own_message_;  // the last that was received
    bool was_own_last_ = false;
    bool lingers_ = false;
};

}  // namespace tenon::tcp
