// Makes connections, on first use. Either side may begin, or both at once:
//
//   connecting rank --- Hello: request ------------> listening rank
//                   <-- Hello: accept or decline ---
//
// A Hello has the job's token, and a connection that begins with anything else is closed. If both sides have begun, the
// lower rank's connection is kept: it declines the other one, and the higher rank gives up its own.
//
// A listener closes connections that stay silent. One of those may come from a rank that is only stopped, so a rank
// whose connection is closed without an answer tries again.
#pragma once

#include "components/common/network/addresses.hpp"
#include "components/common/network/connection_monitor.hpp"
#include "components/transport/tcp/peer.hpp"
#include "components/transport/tcp/poller.hpp"

#include <chrono>
#include <cstdint>
#include <deque>
#include <list>
#include <string>
#include <utility>
#include <vector>

namespace tenon::tcp {

struct Hello {
    enum class Type : std::uint32_t { request, accept, decline };

    std::uint64_t token = 0;
    Type type = Type::request;
    std::uint32_t link = 0;
    std::int32_t source = 0;
    std::int32_t target = 0;
};

class Connector {
public:
    /// Listens on each link's interface, and publishes the addresses.
    Connector(mca::Host host, PeerTable& peers, Poller& poller, network::ConnectionMonitor& monitor);

    /// Any thread may call it, without the peer's lock. Begins to connect a link that is unused. Throws if the peer's
    /// addresses show that it is out of reach.
    void connect(Link& link);

    /// The caller holds the peer's lock. Records the failure of a link, with that errno.
    void fail(const Link& link, int error) noexcept;

    /// Any thread may call it. Records that the peer has broken the protocol.
    void refuse(const Link& link, const ProtocolError& fault) noexcept;

    // For the polling thread:

    /// Handles an event of a socket that belongs to no link, or of a link that is not open.
    void on_event(int descriptor);
    void on_event(Link& link);

    /// Tries connections again, and closes silent ones, when that is due.
    void check_timers() {
        if (!retries_.empty() || !accepted_.empty()) [[unlikely]]
            run_timers();
    }

private:
    using Clock = std::chrono::steady_clock;

    /// A connection whose Hello has not arrived whole.
    struct Accepted {
        network::Socket socket;
        Clock::time_point deadline;
        Hello hello = {};
        std::size_t received = 0;
    };
    using AcceptedList = std::list<Accepted>;

    void accept_from(const network::Socket& listener);
    void read_request(AcceptedList::iterator accepted);
    network::Socket take(AcceptedList::iterator accepted);
    void answer(network::Socket socket, const Hello& request);
    void run_timers();
    void tune(const network::Socket& socket) const;

    // The caller holds the peer's lock:
    void start_connecting(Link& link);
    void send_request(Link& link);
    void read_answer(Link& link);
    void open(Link& link);
    void give_up_attempt(Link& link, int error);

    [[nodiscard]] const network::Interface& interface_of(const Link& link) const {
        return interfaces_[link.index % interfaces_.size()];
    }

    mca::Host host_;
    PeerTable& peers_;
    Poller& poller_;
    network::ConnectionMonitor& monitor_;
    const std::uint64_t token_;
    std::string congestion_control_;              // empty for the system's
    std::vector<network::Interface> interfaces_;  // the links take them in turn
    std::vector<network::Socket> listeners_;      // one for each interface
    network::RankAddresses own_;

    // Only the polling thread uses these.
    AcceptedList accepted_;  // oldest first
    std::deque<std::pair<Clock::time_point, Link*>> retries_;
    bool has_warned_ = false;
};

}  // namespace tenon::tcp
