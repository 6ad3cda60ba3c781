#pragma once

#include "base/coll/fetch.hpp"
#include "base/coll/mismatch_detector.hpp"
#include "base/rma/remote_memory.hpp"

#include <tenon/mca/team.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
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
///     Eager, up to the eager size:
///         sender   -> receiver   data      the whole payload
///
///     Rendezvous, above it:
///         sender   -> receiver   offer     RTS: the size, and an offset in the heap or a remote key
///         sender   -> receiver   head      on a network only: the first bytes, sent eagerly
///         the receiver copies the rest from the sender's heap if that is mapped, or else gets it (see Fetch)
///         receiver -> sender     taken     FIN
///
///     If the transport cannot get it, these replace the get and the FIN, with three requests in flight:
///         receiver -> sender     request   CTS for one fragment
///         sender   -> receiver   piece     that fragment
///
/// The head keeps the link busy until the first get begins.
class Transfers {
public:
    struct Deps {
        EndpointTable& endpoints;
        RemoteMemory& memory;
        Engine& engine;
        std::span<const std::byte> heap;
        std::optional<std::size_t> eager_size;  ///< if it is not set, it depends on the transport
    };

    Transfers(const Deps& deps, TeamChannel& channel, MismatchDetector& mismatch_detector);

    tenon_ticket send(int rank, utils::Bytes data);
    tenon_ticket receive(int rank, std::span<std::byte> data);
    bool test(tenon_ticket ticket = TENON_ALL_TRANSFERS) {
        if (!mismatch_.empty() || !fetching_.empty()) [[unlikely]]
            test_fetches();
        return ticket == TENON_ALL_TRANSFERS ? is_idle() : find(ticket) == nullptr;
    }
    [[nodiscard]] bool is_idle() const { return transfers_.empty(); }
    [[nodiscard]] bool is_fetching() const {
        return std::ranges::any_of(transfers_, [](const Transfer& one) { return one.fetch != nullptr; });
    }

    void on_packet(const Packet& packet);

    /// Whether handling this packet costs no more than copying it, which is true of eager data and heads.
    [[nodiscard]] static bool is_quickly_heard(Packet packet) {
        return packet.wire_tag.kind == PacketKind::transfer && utils::take<Header>(packet.payload).type <= Type::head;
    }

    /// Called for each packet that the call sends, signals included, so that `has_sent_all` can track the queued ones.
    void note_packet(int rank, AmDispatcher::Ticket ticket) {
        if (ticket != 0) [[unlikely]]
            queued_.emplace_back(rank, ticket);
    }

    /// Called when a call is complete. Throws if one of its transfers is not. Returns `has_sent_all()`.
    bool end_call() {
        ended_ = mismatch_detector_.call_id().number;
        if (is_idle() && letters_.empty() && queued_.empty()) [[likely]]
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

    /// The posted receives that have not been matched, by rank and in order.
    using Unmet = std::multimap<int, tenon_ticket>;

    enum class Type : std::uint32_t { data, head, offer, taken, request, piece };

    struct Header {
        std::uint32_t generation;
        Type type;
        std::uint64_t number;
        std::uint64_t signature;
    };

    /// Follows the Header in the rendezvous control messages (offer, taken, request) and in a piece. In an offer, a
    /// remote key may follow the Detail. In a piece, the fragment's bytes follow it.
    struct Detail {
        tenon_ticket send = 0;
        tenon_ticket receive = 0;
        /// In an offer (RTS), where the data starts in the sender's heap, or in the region that the remote key names.
        /// In a request (CTS) or a piece, where the fragment starts in the data.
        std::uint64_t offset = 0;
        std::uint64_t size = 0;
        std::uint32_t is_in_heap = 0;
        std::uint32_t head = 0;  // in an offer, how many bytes are sent eagerly in the head message
    };

    /// An unexpected message: data, a head or an offer for which no receive has been posted.
    struct Letter {
        Header header;
        std::vector<std::byte> body;
    };

    struct Transfer {
        int rank;
        std::span<std::byte> data;  // a send only reads it
        bool is_complete = false;
        int parts_left = 1;         // 2 for a receive that awaits both a head and the rest
        Detail offer = {};          // the offer that a receive has been matched with
        std::size_t requested = 0;  // the bytes that the head and the requests so far cover
        framework::Transport::Region exposed = {};
        std::unique_ptr<Fetch> fetch = {};
    };

    [[nodiscard]] static std::size_t largest_piece(const Endpoint& peer);
    [[nodiscard]] Transfer* find(tenon_ticket ticket) {
        const std::uint64_t index = ticket - first_ticket_;
        return index < transfers_.size() && !transfers_[index].is_complete ? &transfers_[index] : nullptr;
    }
    [[nodiscard]] Endpoint& peer_of(int rank) const { return deps_.endpoints[channel_.group().in_world(rank)]; }
    [[nodiscard]] bool is_current(const Header& header) const;
    tenon_ticket add(int rank, std::span<std::byte> data);
    void end_part(Transfer& transfer);
    void post(int rank, Type type, utils::Bytes first, utils::Bytes second = {});

    tenon_ticket make_offer(int rank, utils::Bytes data, std::size_t eager_size);
    void await_letter(tenon_ticket ticket, bool is_head);
    void sort(int source, const Header& header, utils::Bytes body);
    void meet(tenon_ticket ticket, const Header& header, utils::Bytes body);
    void take_offer(Transfer& transfer, utils::Bytes key);
    void test_fetches();
    bool test_fetch(Transfer& transfer);
    void request_piece(Transfer& transfer);
    void serve(Type type, const Detail& detail, utils::Bytes body);
    void clear_up();

    Deps deps_;
    TeamChannel& channel_;
    MismatchDetector& mismatch_detector_;
    std::deque<Transfer> transfers_;  // by ticket, beginning with the oldest that is incomplete
    tenon_ticket first_ticket_ = complete_at_once + 1;
    Unmet unmet_;
    Unmet::node_type spare_;  // a reused node, which saves most receives an allocation
    std::multimap<int, Letter> letters_;
    std::vector<tenon_ticket> fetching_;
    std::vector<std::pair<int, AmDispatcher::Ticket>> queued_;  // rank and ticket of the packets that found no room
    Throttle throttle_;
    std::uint64_t ended_ = 0;  // the number of the last complete call
    std::string mismatch_;     // the error of a send and a receive whose sizes differ; `test` throws it
    std::vector<std::byte> packet_;
};

}  // namespace tenon::base
