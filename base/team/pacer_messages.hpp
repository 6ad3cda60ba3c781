// The control messages between the pacers of a team's ranks and their Coordinator on rank 0. Most travel along the
// PacerTree: "up" through each rank's Combiner to the coordinator, and "down" from it to every rank.
//
//     For each named collective:
//         up       notice                 a rank of the sender's subtree has submitted the tensor
//         up       submission             all of them have
//         down     piece ... last_piece   one chunk, once all ranks have submitted its tensors
//         all ranks run that chunk as a collective on the duplicate team
//     After an error:
//         to the parent and the children   stop_combining
//         up                               duplicate        a rank has submitted a name that was still pending
//         coordinator -> a rank            rejection        instead of the pieces
//     For stall reports. These bypass the tree, in which a rank that does not poll would hide those below it:
//         a rank      -> coordinator       inquiry
//         coordinator -> that rank         lacking
//         coordinator -> lacking ranks     survey           at the first inquiry about a tensor
//         such a rank -> coordinator       submitted        once it has
//     For shutdown:
//         down     watch                  once, when the coordinator is created
//         up       leaving                after `watch`, when a rank closes the team or shuts down
#pragma once

#include "base/coll/team_channel.hpp"
#include "base/p2p/shared_batch.hpp"
#include "base/team/pacer_tensor.hpp"
#include "utils/bytes.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace tenon::base {

struct ControlMessage {
    /// The order matters: the pacer tells the groups apart by comparing types.
    enum class Type : std::uint32_t {
        // To a Combiner:
        submission,  ///< the body is a Submission, and the text of any fault
        notice,      ///< the body is a TensorDesc
        duplicate,   ///< the body is a Duplicate
        leaving,     ///< the body is a Leaving
        stop_combining,
        // Straight to the coordinator:
        inquiry,    ///< asks which ranks have not submitted the tensor
        submitted,  ///< answers a survey
        // Down the tree:
        watch,       ///< asks the rank to send `leaving` when it leaves
        piece,       ///< the body is how many of the tensor's bytes go into the next chunk
        last_piece,  ///< like `piece`, and it completes that chunk
        // Straight from the coordinator:
        rejection,  ///< the body says why the tensor has failed
        lacking,    ///< answers an inquiry; the body names the ranks, or is empty
        survey,     ///< asks the rank to say when it has submitted the tensor
    };

    /// The equal submissions of `ranks` consecutive ranks.
    struct Submission {
        std::int32_t first_rank;
        std::int32_t ranks;
        BarrierEpoch earliest;
        BarrierEpoch latest;
        TensorDesc desc;  ///< with the most urgent of their priorities
    };

    struct Duplicate {
        std::int64_t rank;
        BarrierEpoch epoch;  ///< of the second submission
    };

    /// The rank submits nothing more.
    struct Leaving {
        std::int32_t rank;
        std::uint32_t awaits_answers;  ///< 0 if all its submissions have had a piece or a rejection
    };

    [[nodiscard]] std::string text() const { return {reinterpret_cast<const char*>(body.data()), body.size()}; }

    Type type;
    TensorKey key = {};
    utils::Bytes body = {};
};

/// Writes control messages into a SharedBatch for each rank, and reads them from packets. Messages to one rank arrive
/// in order. It is used under the Pacer's lock.
class ControlChannel {
public:
    ControlChannel(AmDispatcher& am_dispatcher, TeamChannel& channel, std::size_t largest_packet)
        : am_dispatcher_(am_dispatcher), channel_(channel), largest_packet_(largest_packet) {}

    /// A body that is longer than Packet::longest_text is truncated.
    void write(int rank, const ControlMessage& message) {
        const utils::Bytes body = message.body.first(std::min(message.body.size(), Packet::longest_text));
        const Header header{message.type, static_cast<std::uint32_t>(body.size()), message.key};
        const int in_world = channel_.group().in_world(rank);
        const WireTag wire_tag{PacketKind::pacing, 0, channel_.id()};
        if (rank == channel_.group().rank()) {
            own_packet_.assign(utils::bytes_of(header).begin(), utils::bytes_of(header).end());
            own_packet_.insert(own_packet_.end(), body.begin(), body.end());
            return channel_.deliver({in_world, wire_tag, own_packet_});
        }
        SharedBatch& batch =
            batches_.try_emplace(rank, am_dispatcher_, in_world, wire_tag, largest_packet_).first->second;
        batch.add(utils::bytes_of(header), body, SharedBatch::Departure::later);
        written_.push_back(&batch);
    }

    void flush() {
        for (SharedBatch* batch : written_) batch->flush();
        written_.clear();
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

    AmDispatcher& am_dispatcher_;
    TeamChannel& channel_;
    std::size_t largest_packet_;
    std::map<int, SharedBatch> batches_;
    std::vector<SharedBatch*> written_;  // since the last flush
    std::vector<std::byte> own_packet_;  // a message to this rank itself, which uses no transport
};

}  // namespace tenon::base
