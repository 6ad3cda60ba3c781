// What the pacers of a team's ranks tell each other. Rank 0 is their coordinator.
#pragma once

#include "base/coll/team_channel.hpp"
#include "base/team/pacer_tensor.hpp"
#include "utils/bytes.hpp"

#include <map>
#include <string>

namespace tenon::base {

struct ControlMessage {
    enum class Type : std::uint32_t {
        // To the coordinator:
        submission,  ///< a BarrierEpoch, an TensorDesc, and then the text of any fault
        duplicate,   ///< a BarrierEpoch, in which the name was submitted while it was pending
        inquiry,     ///< which ranks lack it?
        parting,     ///< this rank submits no more
        // From it:
        watch,       ///< say when you part
        piece,       ///< the number of the tensor's bytes that the next chunk has
        last_piece,  ///< the same, and it ends that chunk
        rejection,   ///< why the tensor has failed
        lacking,     ///< the answer to an inquiry
    };

    [[nodiscard]] std::string text() const { return {reinterpret_cast<const char*>(body.data()), body.size()}; }

    Type type;
    TensorKey key = {};
    utils::Bytes body = {};
};

/// Gathers notes into packets. Those to one rank arrive in order.
class ControlBatcher {
public:
    static constexpr std::size_t longest_body = Packet::longest_text;

    ControlBatcher(TeamChannel& post, std::size_t largest_packet) : post_(post), largest_packet_(largest_packet) {}

    /// A longer body is cut.
    void write(int rank, const ControlMessage& message) {
        const utils::Bytes body = message.body.first(std::min(message.body.size(), longest_body));
        const Header header{message.type, static_cast<std::uint32_t>(body.size()), message.key};
        std::vector<std::byte>& page = pages_[rank];
        if (page.size() + sizeof header + body.size() > largest_packet_) send(rank, std::exchange(page, {}));
        for (const utils::Bytes part : {utils::bytes_of(header), body})
            page.insert(page.end(), part.begin(), part.end());
    }

    void write_to_all(const ControlMessage& message) {
        for (int rank = 0; rank < post_.group().size(); ++rank) write(rank, message);
    }

    void flush() {
        for (const auto& [rank, page] : std::exchange(pages_, {})) send(rank, page);
    }

    /// Calls `use` with each note of a packet.
    template <class Use>
    static void read(utils::Bytes packet, Use use) {
        while (!packet.empty()) {
            const auto header = utils::take<Header>(packet);
            if (header.body_size > packet.size()) throw std::length_error("a note from another rank is cut short");
            use(ControlMessage{header.type, header.key, packet.first(header.body_size)});
            packet = packet.subspan(header.body_size);
        }
    }

private:
    struct Header {
        ControlMessage::Type type;
        std::uint32_t body_size;
        TensorKey key;
    };

    void send(int rank, utils::Bytes page) {
        const Group& group = post_.group();
        if (rank != group.rank()) {
            post_.send(rank, PacketKind::pacing, page);
            return;
        }
        post_.deliver({group.in_world(rank), {PacketKind::pacing, 0, post_.id()}, page});
    }

    TeamChannel& post_;
    std::size_t largest_packet_;
    std::map<int, std::vector<std::byte>> pages_;
};

}  // namespace tenon::base
