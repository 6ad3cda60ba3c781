#pragma once

#include "base/coll/mismatch_detector.hpp"
#include "base/p2p/matcher.hpp"
#include "base/p2p/rendezvous.hpp"

#include <tenon/mca/team.h>

#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace tenon::base {

/// The point-to-point sends and receives of a team's current call, as <tenon/mca/team.h> offers them to components. The
/// caller holds the team's lock. The sends to one rank are matched with its receives in order.
///
/// Each send is one `transfer` packet. Its header names the call. Up to the eager size the data follows, and above that
/// an RTS (see p2p/rendezvous.hpp).
class Transfers {
public:
    struct Deps {
        EndpointTable& endpoints;
        Rendezvous& rendezvous;
        Engine& engine;
        std::optional<std::size_t> eager_size;  ///< if it is not set, it depends on the transport
    };

    struct Header {
        std::uint32_t generation;
        std::uint32_t is_rts;
        std::uint64_t number;
        std::uint64_t signature;
    };

    Transfers(const Deps& deps, TeamChannel& channel, MismatchDetector& mismatch_detector);

    /// Says which component begins the next transfer. The runtime's own collectives name none.
    void note_user(const framework::Component& user) { mismatch_detector_.note_user(user); }

    tenon_ticket send(int rank, utils::Bytes data);
    tenon_ticket receive(int rank, std::span<std::byte> data);
    bool test(tenon_ticket ticket = TENON_ALL_TRANSFERS) {
        if (mismatch_ || !in_rendezvous_.empty()) [[unlikely]]
            test_rendezvous();
        return ticket == TENON_ALL_TRANSFERS ? is_idle() : find(ticket) == nullptr;
    }
    [[nodiscard]] bool is_idle() const { return transfers_.empty(); }

    void on_packet(const Packet& packet);

    /// Whether this is eager data, whose handling costs no more than copying it.
    [[nodiscard]] static bool is_eager(Packet packet) {
        return packet.wire_tag.kind == PacketKind::transfer && utils::take<Header>(packet.payload).is_rts == 0;
    }

    /// Called for each packet that the call sends, signals included, so that `has_sent_all` can track the queued ones.
    void note_packet(int rank, AmDispatcher::Ticket ticket) {
        if (ticket != 0) [[unlikely]]
            queued_.emplace_back(rank, ticket);
    }

    /// Called when a call is complete. Throws if one of its transfers is not. Returns `has_sent_all()`.
    bool end_call() {
        ended_ = mismatch_detector_.call_id().number;
        if (is_idle() && matcher_.unexpected().empty() && queued_.empty()) [[likely]]
            return true;
        clear_up();
        return has_sent_all();
    }

    /// Whether the transports have taken all the call's packets. Until then, its peers need this rank to go on polling.
    bool has_sent_all();

    /// Forgets a failed call's transfers. Returns false while the transport still writes to one of their buffers.
    bool abandon();
    void start_over();

private:
    static constexpr tenon_ticket complete_at_once = 0;

    struct Unexpected {
        Header header;
        std::vector<std::byte> body;
    };

    struct Transfer {
        int rank;
        std::span<std::byte> data;  // of a receive
        bool is_complete = false;
        std::shared_ptr<RndvSend> send = nullptr;
        std::shared_ptr<RndvReceive> receive = nullptr;
    };

    [[nodiscard]] Transfer* find(tenon_ticket ticket) {
        const std::uint64_t index = ticket - first_ticket_;
        return index < transfers_.size() && !transfers_[index].is_complete ? &transfers_[index] : nullptr;
    }
    [[nodiscard]] Endpoint& peer_of(int rank) const { return deps_.endpoints[channel_.group().in_world(rank)]; }
    [[nodiscard]] Header own_header(bool is_rts) const;
    tenon_ticket add(Transfer transfer);
    void complete(Transfer& transfer);

    tenon_ticket offer(int rank, utils::Bytes data, std::size_t eager_size);
    void deliver(tenon_ticket ticket, const Header& header, utils::Bytes body);
    void drop(int source, const Header& header, utils::Bytes body);
    void test_rendezvous();
    void clear_up();

    Deps deps_;
    TeamChannel& channel_;
    MismatchDetector& mismatch_detector_;
    std::deque<Transfer> transfers_;  // by ticket, beginning with the oldest that is incomplete
    tenon_ticket first_ticket_ = complete_at_once + 1;
    Matcher<tenon_ticket, Unexpected> matcher_;
    std::vector<tenon_ticket> in_rendezvous_;
    std::vector<std::pair<int, AmDispatcher::Ticket>> queued_;  // rank and ticket of the packets that found no room
    std::uint64_t ended_ = 0;                                   // the number of the last complete call
    std::exception_ptr mismatch_;  // the error of a send and a receive whose sizes differ; `test` throws it
    bool is_abandoned_ = false;    // the messages of this generation are dropped
    std::vector<std::byte> packet_;
};

}  // namespace tenon::base
