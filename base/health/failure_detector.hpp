#pragma once

#include "base/node/node_control_block.hpp"
#include "mca_params/registry.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/socket.hpp"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace tenon::base {

/// Detects lost nodes, and spreads a failure from one node's NodeControlBlock to the others. It uses TCP connections of
/// its own, whatever the job's transport is. In a job on one node, or with lifeline_timeout = 0, it does nothing.
///
/// The first two ranks of each node are its agents, so that the node still answers while one of them is stopped. Each
/// agent has a thread, which keeps connections with TCP keepalive (lifelines) to the nodes at distances 1, 2, 4 and so
/// on.
///
///     On a lifeline:
///         connecting agent -> listening agent   hello      the sender's rank
///         either way, as the last message       failure    the job has failed; the receiver passes that on
///                                               goodbye    the sender has shut down normally
///
///     On a connection of its own:
///         any rank -> agent                     query
///         agent -> that rank                    snapshot   the status of each rank on the agent's node
///
/// A lifeline that breaks without a last message fails the job.
class FailureDetector {
public:
    using Agents = std::vector<std::vector<int>>;  ///< the world ranks of each node's agents

    static constexpr std::size_t agents_per_node = 2;

    /// The state of a node's stall reports (see StallDetector). It is sent as plain bytes.
    struct Reporting {
        std::chrono::nanoseconds since_last;  ///< the time since the node's last report
        std::uint64_t subject;                ///< identifies the call that the report was about, or is 0
        std::uint64_t is_inquiring;           ///< 1 while one of its ranks is collecting statuses for a report
    };

    struct Snapshot {
        Reporting reporting;
        std::vector<RankStatus> statuses;
    };

    /// On an agent, opens the listening sockets and publishes their addresses through the bootstrap. Call `connect`
    /// after the next bootstrap barrier.
    FailureDetector(Bootstrap& bootstrap, NodeControlBlock& control_block, Agents agents,
                    const params::Registry& parameters);
    FailureDetector(const FailureDetector&) = delete;
    FailureDetector& operator=(const FailureDetector&) = delete;
    ~FailureDetector() { stop(); }

    /// On an agent, connects the lifelines and starts the thread. A lifeline that cannot be made causes only a warning,
    /// since the transport may need no TCP.
    void connect();

    /// Ends the thread, which first tells the other nodes of the job's failure, or else that this rank has left
    /// normally.
    void stop() noexcept;

    [[nodiscard]] int nodes() const { return static_cast<int>(agents_.size()); }
    [[nodiscard]] int own_node() const { return own_node_; }

    /// Any thread may call it. Returns nothing for this rank's own node, and for a node that does not answer.
    [[nodiscard]] std::optional<Snapshot> request_snapshot(int node) const;

    /// Any thread may call it. Returns true if `rank` is stopped, by a signal or a debugger, or if its host accepts
    /// connections but no agent there answers.
    [[nodiscard]] bool may_be_stopped(int rank);

private:
    using Socket = network::Socket;

    /// What an agent publishes for each interface. Messages to that agent must carry its random token.
    struct ListenerAddress {
        std::uint64_t token = 0;
        Socket::Target target = {};
        std::uint32_t padding = 0;
    };

    struct Message {
        enum class Type : std::uint8_t { hello, query, failure, goodbye };

        std::uint64_t token;  // that of the listening agent
        Type type;
        NodeControlBlock::Cause cause = NodeControlBlock::Cause::died;
        std::uint16_t padding = 0;
        std::int32_t rank = 0;
        NodeControlBlock::Detail detail = {};
    };

    struct Connection {
        Socket socket;
        std::uint64_t token;
        std::size_t interface;
        int rank = -1;  // the peer's; -1 on an accepted connection until its hello
        Socket::Deadline hello_deadline = {};
        Message incoming = {};
        std::size_t received = 0;  // the bytes of `incoming` so far
    };

    /// The agents to which `agent`, given as its node and its index there, connects lifelines.
    [[nodiscard]] std::vector<int> targets_of(int node, std::size_t agent) const;
    void reserve_descriptors();
    void make_lifelines();
    void warn_of_limit(const char* action, int error) const;

    [[nodiscard]] std::vector<ListenerAddress> addresses_of(int agent) const;

    /// Connects to `agent` and sends a query. Returns an empty Socket if its host has not accepted by the deadline.
    [[nodiscard]] Socket send_query(int agent, Socket::Deadline deadline) const;

    // These run on the detector's thread.
    void run() noexcept;
    bool serve_once();
    void accept_on(std::size_t interface);
    bool receive_from(Connection& connection);
    bool on_packet(Connection& connection);
    void send_snapshot(const Connection& connection) const;
    void send_last_message();

    Bootstrap& bootstrap_;
    NodeControlBlock& control_block_;
    Agents agents_;
    int own_node_ = 0;
    std::chrono::nanoseconds longest_silence_;
    std::vector<network::Interface> interfaces_;  // one for each of the transport's links
    std::uint64_t token_ = 0;
    std::vector<Socket> listeners_;               // one for each interface; empty unless this rank is an agent
    std::list<Connection> connections_;           // once the thread has started, only it uses these
    std::vector<utils::FileDescriptor> reserve_;  // one for each lifeline that is yet to be made; used likewise
    Socket::Deadline next_accept_;                // after a limit was reached; used likewise
    mutable std::atomic<bool> has_warned_of_limit_ = false;
    utils::FileDescriptor stop_;
    std::mutex stop_mutex_;  // guards the join of `thread_`, as any thread may abort; no lock is taken under it
    std::thread thread_;
    std::mutex queries_mutex_;            // guards `open_queries_`; Bootstrap::get is called under it
    std::map<int, Socket> open_queries_;  // the unanswered queries of `may_be_stopped`, by agent
};

}  // namespace tenon::base
