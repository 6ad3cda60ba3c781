#pragma once

#include "base/coll/fetch.hpp"
#include "base/coll/mismatch_detector.hpp"
#include "base/rma/remote_memory.hpp"

#include <tenon/mca/team.h>

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

namespace tenon::base {

/// The sends and receives of a team's current call, as team.h describes them. Every call needs the team's lock.
///
/// Small data travels in a packet. Larger data is offered, and its receiver fetches it from the sender's memory: by
/// loads if that is mapped, else by the transport's get, and failing that by asking for it piece by piece. On a
/// network its head follows the offer unasked, and so fills the time until the fetch begins.
class Transfers {
public:
    struct Deps {
        EndpointTable& endpoints;
        RemoteMemory& memory;
        Engine& engine;
        std::span<const std::byte> heap;
        std::optional<std::size_t> eager_size;  ///< or else by the transport
    };

    Transfers(const Deps& deps, TeamChannel& post, MismatchDetector& mismatch_detector);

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

    /// Whether to hear it takes no more than a copy of the packet.
    [[nodiscard]] static bool is_quickly_heard(Packet packet) {
        return packet.wire_tag.kind == PacketKind::transfer && utils::take<Header>(packet.payload).type <= Type::head;
    }

    /// For each packet that the call sends, its signals too.
    void note_packet(int rank, AmDispatcher::Ticket ticket) {
        if (ticket != 0) [[unlikely]]
            queued_.emplace_back(rank, ticket);
    }

    /// When a call is complete. Throws if a transfer is not. Returns `has_sent_all()`.
    bool end_call() {
        ended_ = mismatch_detector_.call_id().number;
        if (is_idle() && letters_.empty() && queued_.empty()) [[likely]]
            return true;
        clear_up();
        return has_sent_all();
    }

    /// Whether the transports have taken all the call's packets. Until then its peers depend on this rank.
    bool has_sent_all();

    /// Forgets a failed call's transfers. Returns false while the transport still writes to one of their buffers.
    bool abandon();
    void start_over();

private:
    static constexpr tenon_ticket complete_at_once = 0;

    /// Receives, by rank and in order.
    using Unmet = std::multimap<int, tenon_ticket>;

    enum class Type : std::uint32_t { data, head, offer, taken, request, piece };

    struct Header {
        std::uint32_t generation;
        Type type;
        std::uint64_t number;
        std::uint64_t signature;
    };

    /// Follows the heading of all forms but data and head. A key may follow an offer, and data follows a piece.
    struct Detail {
        tenon_ticket send = 0;
        tenon_ticket receive = 0;
        std::uint64_t offset = 0;  // in an offer, within the heap or the key's region; otherwise within the data
        std::uint64_t size = 0;
        std::uint32_t is_in_heap = 0;
        std::uint32_t head = 0;  // of an offer: the bytes that are not to be fetched
    };

    /// Data, a head or an offer, for which no receive has begun.
    struct Letter {
        Header header;
        std::vector<std::byte> body;
    };

    struct Transfer {
        int rank;
        std::span<std::byte> data;  // a send's is only read
        bool is_complete = false;
        int parts_left = 1;
        Detail offer = {};          // that a receive has met
        std::size_t requested = 0;  // of its bytes
        framework::Transport::Region exposed = {};
        std::unique_ptr<Fetch> fetch = {};
    };

    [[nodiscard]] static std::size_t largest_piece(const Endpoint& peer);
    [[nodiscard]] Transfer* find(tenon_ticket ticket) {
        const std::uint64_t index = ticket - first_ticket_;
        return index < transfers_.size() && !transfers_[index].is_complete ? &transfers_[index] : nullptr;
    }
    [[nodiscard]] Endpoint& peer_of(int rank) const { return deps_.endpoints[post_.group().in_world(rank)]; }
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
    TeamChannel& post_;
    MismatchDetector& mismatch_detector_;
    std::deque<Transfer> transfers_;  // from the first that is incomplete
    tenon_ticket first_ticket_ = complete_at_once + 1;
    Unmet unmet_;
    Unmet::node_type spare_;  // spares most receives an allocation
    std::multimap<int, Letter> letters_;
    std::vector<tenon_ticket> fetching_;
    std::vector<std::pair<int, AmDispatcher::Ticket>> queued_;  // by rank, the call's packets that found no room
    Throttle throttle_;
    std::uint64_t ended_ = 0;  // the number of the last complete call
    std::string mismatch_;
    std::vector<std::byte> packet_;
};

}  // namespace tenon::base
