#pragma once

#include "components/common/network/rail.hpp"

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace tenon::network {

using Rails = std::vector<std::unique_ptr<Rail>>;

/// The state for one other rank. Rail N of this rank communicates with rail N of that one.
struct Connection {
    /// The peer's end of one rail.
    struct RailEndpoint {
        /// `awaited` lasts from the first use until the peer responds on this rail. The connect timeout runs meanwhile.
        enum class State : std::uint8_t { unused, awaited, answered };

        std::string location;
        std::string address;
        std::unique_ptr<Rail::Peer> peer = nullptr;  ///< null until the first use
        State state = State::unused;
    };

    int rank = 0;
    std::string host;
    std::vector<RailEndpoint> endpoints;  ///< by rail

    // The MsgSequencer's state.
    std::uint32_t sent = 0;                                        ///< the sequence number of the next message to send
    std::uint32_t received = 0;                                    ///< the sequence number that is expected next
    std::map<std::uint32_t, std::vector<std::byte>> out_of_order;  ///< copies of early packets, by sequence number
    bool has_sent_packet = false;
};

/// The connections to other ranks, each made on first use from the addresses that the rank has published. It also runs
/// the connect timeouts, and reports the first failure to the host. The Transport's lock guards it.
class ConnectionTable {
public:
    explicit ConnectionTable(mca::Host host);

    /// Publishes this rank's addresses. Call it once the rails are open.
    void publish(const Rails& rails);

    /// The job's random token, with which every packet begins.
    [[nodiscard]] std::uint64_t token() const { return token_; }

    /// Throws, naming both ends, if the rank is out of reach.
    Connection& operator[](int rank) {
        Connection* const connection = known(rank);
        return connection != nullptr ? *connection : add_connection(rank);
    }

    /// Returns null if the rank has no connection yet, or if `rank` is out of range.
    [[nodiscard]] Connection* known(int rank) const {
        const auto index = static_cast<std::size_t>(rank);
        return index < by_rank_.size() ? by_rank_[index].get() : nullptr;
    }

    /// Connects on first use. If that fails at once, it calls `fail` and returns null.
    Rail::Peer* peer(Connection& connection, std::size_t rail) {
        Rail::Peer* const connected = connection.endpoints[rail].peer.get();
        return connected != nullptr ? connected : connect(connection, rail);
    }

    /// `note_use` starts the connect timeout of an endpoint at its first use, and `note_answer` ends it when the peer
    /// responds. The timeout starts again whenever either rank has been stopped, by a signal or a debugger.
    void note_use(Connection& connection, std::size_t rail) {
        if (connection.endpoints[rail].state == Connection::RailEndpoint::State::unused) [[unlikely]]
            await(connection, rail);
    }
    static void note_answer(Connection& connection, std::size_t rail) {
        connection.endpoints[rail].state = Connection::RailEndpoint::State::answered;
    }

    /// Records a failure, for `check_failures` to report. Only the first failure is kept.
    void fail(int rank, const std::string& reason, std::size_t rail = 0) noexcept;

    /// Checks the connect timeouts, and reports a recorded failure to the host once its delay has passed. Returns true
    /// from then on.
    bool check_failures() { return (!awaited_.empty() || has_failed()) && check_deadlines(); }
    [[nodiscard]] bool has_failed() const { return !failure_reason_.empty(); }

private:
    using Clock = std::chrono::steady_clock;

    /// An endpoint whose connect timeout is running.
    struct Awaited {
        Connection* connection;
        std::size_t rail;
        Clock::time_point next_check;
        int checks_while_running = 0;  // consecutive checks that found neither rank stopped
    };

    [[gnu::cold]] Connection& add_connection(int rank);
    [[gnu::cold]] Rail::Peer* connect(Connection& connection, std::size_t rail);
    void await(Connection& connection, std::size_t rail);
    bool check_deadlines();
    void check_first_awaited();
    [[nodiscard]] std::string describe_both_ends(const Connection& connection, std::size_t rail) const;

    mca::Host host_;
    const Rails* rails_ = nullptr;
    std::uint64_t token_;
    std::chrono::nanoseconds timeout_;
    std::vector<std::unique_ptr<Connection>> by_rank_;
    std::deque<Awaited> awaited_;
    std::string failure_reason_;  // empty until something has failed
    Clock::time_point report_at_;
    int lost_rank_ = -1;
    bool has_reported_ = false;
};

}  // namespace tenon::network
