#pragma once

#include "components/common/network/addresses.hpp"
#include "components/common/network/connection_monitor.hpp"
#include "components/common/network/rail.hpp"
#include "utils/pages.hpp"
#include "utils/spin_lock.hpp"

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace tenon::network {

using Rails = std::vector<std::unique_ptr<Rail>>;

/// The state for one rank. Rail N of this rank communicates with rail N of that one.
struct alignas(utils::false_sharing_size) Connection {
    /// The peer's end of one rail.
    struct RailEndpoint {
        /// `awaited` lasts from the first use until the peer responds on this rail. The connect timeout runs meanwhile.
        enum class State : std::uint8_t { unused, awaited, answered };

        std::unique_ptr<Rail::Peer> peer;          ///< null until the first use
        std::atomic<State> state = State::unused;  ///< the polling thread writes `answered` without the lock
    };

    Connection(int its_rank, std::size_t rails) : rank(its_rank), endpoints(rails) {}

    const int rank;

    /// Guards the members up to `has_sent_packet` and the rank's queue in the RmaEngine, and is held during the rails'
    /// calls for this rank. The polling thread only tries another rank's, except in order to halt.
    utils::SpinLock lock;
    std::vector<RailEndpoint> endpoints;  ///< by rail
    RankAddresses addresses;
    /// Its release publishes `addresses`, which never change afterwards, for error messages.
    std::atomic<bool> has_addresses = false;
    std::uint32_t sent = 0;  ///< the sequence number of the next message to send
    bool has_sent_packet = false;

    // Only the polling thread uses these.
    std::uint32_t received = 0;                                    ///< the sequence number that is expected next
    std::map<std::uint32_t, std::vector<std::byte>> out_of_order;  ///< copies of early packets, by sequence number
};

/// The connections to other ranks, each made on first use from the addresses that the rank has published. Any thread
/// may call it, except where noted.
class ConnectionTable {
public:
    explicit ConnectionTable(mca::Host host);

    /// Publishes this rank's addresses. Call it once the rails are open.
    void publish(const Rails& rails);

    /// The job's random token, with which every packet begins.
    [[nodiscard]] std::uint64_t token() const { return token_; }

    Connection& operator[](int rank) {
        Connection* const connection = known(rank);
        return connection != nullptr ? *connection : add_connection(rank);
    }

    /// Returns null if the rank has no connection yet, or if `rank` is out of range.
    [[nodiscard]] Connection* known(int rank) const {
        const auto index = static_cast<std::size_t>(rank);
        return index < by_rank_.size() ? by_rank_[index].load(std::memory_order_acquire) : nullptr;
    }

    /// Returns when every thread that held a connection's lock at the call has released it.
    void await_lock_holders();

    /// Needs the connection's lock. Connects on first use. Throws, naming both ends, if the rank is out of reach. If
    /// the rail fails at once, it calls `fail` and returns null.
    Rail::Peer* peer(Connection& connection, std::size_t rail) {
        Rail::Peer* const connected = connection.endpoints[rail].peer.get();
        return connected != nullptr ? connected : connect(connection, rail);
    }

    /// `note_use` starts the connect timeout of an endpoint at its first use, and `note_answer` ends it when the peer
    /// responds. Call `peer` before `note_use`.
    void note_use(Connection& connection, std::size_t rail) {
        if (connection.endpoints[rail].state == Connection::RailEndpoint::State::unused) [[unlikely]]
            await(connection, rail);
    }
    static void note_answer(Connection& connection, std::size_t rail) {
        connection.endpoints[rail].state.store(Connection::RailEndpoint::State::answered, std::memory_order_relaxed);
    }

    /// Records a failure, with both ends of that rail if they are known. See ConnectionMonitor for these five.
    void fail(int rank, const std::string& reason, std::size_t rail = 0) noexcept;
    void fail_here(const std::string& reason) noexcept { monitor_.fail_now(-1, reason); }
    bool check_failures() { return monitor_.check(); }
    [[nodiscard]] bool has_failed() const { return monitor_.has_failed(); }
    void await_query() const noexcept { monitor_.await_query(); }

private:
    [[gnu::cold]] Connection& add_connection(int rank);
    [[gnu::cold]] Rail::Peer* connect(Connection& connection, std::size_t rail);
    void await(Connection& connection, std::size_t rail);

    mca::Host host_;
    const Rails* rails_ = nullptr;
    std::uint64_t token_;
    RankAddresses own_;
    std::vector<std::atomic<Connection*>> by_rank_;  // stored with release under `lock_`, and read without it

    utils::SpinLock lock_;  // guards `connections_`; no lock is taken under it
    std::deque<Connection> connections_;

    ConnectionMonitor monitor_;
};

}  // namespace tenon::network
