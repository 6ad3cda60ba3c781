// The control messages between the pacers of a team's ranks and their Coordinator on rank 0.
//
//     For each named collective:
//         every rank  -> coordinator   submission             the tensor's key and description
//         coordinator -> every rank    piece ... last_piece   one chunk, once all ranks have submitted its tensors
//         all ranks run that chunk as a collective on the duplicate team
//     After an error:
//         a rank      -> coordinator   duplicate              it has submitted a name that was still pending
//         coordinator -> a rank        rejection              instead of the pieces
//     For stall reports:
//         a rank      -> coordinator   inquiry
//         coordinator -> that rank     lacking
//     For shutdown:
//         coordinator -> every rank    watch                  once, when the coordinator is created
//         every rank  -> coordinator   leaving                after `watch`, when it closes the team or shuts down
#pragma once

#include "base/coll/team_channel.hpp"
#include "base/team/pacer_tensor.hpp"
#include "utils/bytes.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace tenon::base {

struct ControlMessage {
    enum class Type : std::uint32_t {
        // To the coordinator:
        submission,  ///< the body is a BarrierEpoch, a TensorDesc, and the text of any fault
        duplicate,   ///< the body is the BarrierEpoch of the second submission
        inquiry,     ///< asks which ranks have not submitted the tensor
        leaving,     ///< the sender submits nothing more
        // From the coordinator:
        watch,       ///< asks the rank to send `leaving` when it leaves
        piece,       ///< the body is how many of the tensor's bytes go into the next chunk
        last_piece,  ///< like `piece`, and it completes that chunk
        rejection,   ///< the body says why the tensor has failed
        lacking,     ///< answers an inquiry; the body names the ranks, or is empty
    };

    [[nodiscard]] std::string text() const { return {reinterpret_cast<const char*>(body.data()), body.size()}; }

    Type type;
    TensorKey key = {};
    utils::Bytes body = {};
};

/// Aggregates control messages into packets. Messages to one rank arrive in order. It is used under the Pacer's lock.
class ControlBatcher {
public:
    static constexpr std::size_t longest_body = Packet::longest_text;

    ControlBatcher(TeamChannel& channel, std::size_t largest_packet)
        : channel_(channel), largest_packet_(largest_packet) {}

    /// Adds a message to the packet for `rank`. A body longer than `longest_body` is truncated.
    void write(int rank, const ControlMessage& message) {
        const utils::Bytes body = message.body.first(std::min(message.body.size(), longest_body));
        const Header header{message.type, static_cast<std::uint32_t>(body.size()), message.key};
        std::vector<std::byte>& packet = packets_[rank];
        if (packet.size() + sizeof header + body.size() > largest_packet_) send(rank, std::exchange(packet, {}));
        for (const utils::Bytes part : {utils::bytes_of(header), body})
            packet.insert(packet.end(), part.begin(), part.end());
    }

    void write_to_all(const ControlMessage& message) {
        for (int rank = 0; rank < channel_.group().size(); ++rank) write(rank, message);
    }

    void flush() {
        for (const auto& [rank, packet] : std::exchange(packets_, {})) send(rank, packet);
    }

    /// Calls `use` with each message in a packet.
    template <class Use>
    static void read(utils::Bytes packet, Use use) {
        while (!packet.empty()) {
            const auto header = utils::take<Header>(packet);
            if (header.body_size > packet.size())
                throw std::length_error("a control message from another rank is cut short");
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

    void send(int rank, utils::Bytes packet) {
        const Group& group = channel_.group();
        if (rank != group.rank()) {
            channel_.send(rank, PacketKind::pacing, packet);
            return;
        }
        channel_.deliver({group.in_world(rank), {PacketKind::pacing, 0, channel_.id()}, packet});
    }

    TeamChannel& channel_;
    std::size_t largest_packet_;
    std::map<int, std::vector<std::byte>> packets_;
};

}  // namespace tenon::base
