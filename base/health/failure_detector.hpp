#pragma once

#include "base/health/socket.hpp"
#include "base/node/node_control_block.hpp"
#include "mca_params/registry.hpp"

#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace tenon::base {

/// Joins the boards of a job's nodes over TCP, beside whatever transport they use. On one node it does nothing.
///
/// The first two ranks of each node are its keepers, so that one may be stopped. A keeper's thread holds lifelines to
/// the nodes at the distances 1, 2, 4 and so on. One that breaks is a failure, and failures spread along the rest. The
/// thread also answers any rank's question for the node's census.
class FailureDetector {
public:
    using Agents = std::vector<std::vector<int>>;  ///< by node

    static constexpr std::size_t agents_per_node = 2;

    /// Of a node's stall reports, as plain data.
    struct Reporting {
        std::chrono::nanoseconds since_last;
        std::uint64_t subject;
        std::uint64_t is_inquiring;
    };

    struct Answer {
        Reporting reporting;
        std::vector<RankStatus> census;
    };

    /// Offers this rank's address. When all have met, `connect` must follow.
    FailureDetector(Bootstrap& bootstrap, NodeControlBlock& control_block, Agents agents,
                    const params::Registry& parameters);
    FailureDetector(const FailureDetector&) = delete;
    FailureDetector& operator=(const FailureDetector&) = delete;
    ~FailureDetector() { stop(); }

    /// A lifeline that cannot be made is only a warning, since the transport may need no TCP.
    void connect();

    /// Tells the other nodes of the failure, or else that this rank has left properly.
    void stop() noexcept;

    [[nodiscard]] int nodes() const { return static_cast<int>(agents_.size()); }
    [[nodiscard]] int own_node() const { return own_node_; }

    /// From any thread. Nothing for this node, and for one that does not answer.
    [[nodiscard]] std::optional<Answer> ask(int node) const;

    /// From any thread. True if the rank is stopped, or if its host takes connections but no keeper there answers.
    [[nodiscard]] bool may_be_stopped(int rank);

private:
    struct Card {
        std::uint64_t token = 0;
        Socket::Target place = {};
    };

    struct Note {
        enum class Type : std::uint8_t { hello, question, failure, goodbye };

        std::uint64_t token;  // the listener's
        Type type;
        NodeControlBlock::Cause cause = NodeControlBlock::Cause::died;
        std::uint16_t padding = 0;
        std::int32_t rank = 0;
        NodeControlBlock::Detail detail = {};
    };

    struct Line {
        Socket socket;
        std::uint64_t token;
        std::size_t interface;
        int rank = -1;  // until the other end has said
        Socket::Deadline to_speak = {};
        Note incoming = {};
        std::size_t received = 0;
    };

    [[nodiscard]] std::vector<Card> cards_of(int keeper) const;

    /// Empty if the keeper's host has not taken the connection by then.
    [[nodiscard]] Socket put_question(int keeper, Socket::Deadline deadline) const;

    // On the thread:
    void run() noexcept;
    bool serve_once();
    bool listen_to(Line& line);
    bool on_packet(Line& line);
    void answer(const Line& line) const;
    void say_farewell();

    Bootstrap& bootstrap_;
    NodeControlBlock& control_block_;
    Agents agents_;
    int own_node_ = 0;
    std::chrono::nanoseconds longest_silence_;
    std::vector<network::Interface> interfaces_;  // one for each of the transport's links
    std::uint64_t token_ = 0;
    std::vector<Socket> listeners_;  // by interface, on a keeper
    std::list<Line> lines_;
    utils::FileDescriptor stop_;
    std::mutex stopping_;  // an abort may come from any thread
    std::thread thread_;
    std::mutex asking_;                     // guards the next
    std::map<int, Socket> open_questions_;  // of `may_be_stopped`, by keeper
};

}  // namespace tenon::base
