// What the pacers of a team's ranks tell each other. Rank 0 is their coordinator.
#pragma once

#include "base/collectives/team_post.hpp"
#include "base/pacer/tensor.hpp"
#include "utils/bytes.hpp"

#include <map>
#include <string>

namespace tenon::base {

struct Note {
    enum class Form : std::uint32_t {
        // To the coordinator:
        submission,  ///< a BarrierEpoch, an Outline, and then the text of any fault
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

    Form form;
    TensorKey key = {};
    utils::Bytes body = {};
};

/// Gathers notes into packets. Those to one rank arrive in order.
class NotePad {
public:
    static constexpr std::size_t longest_body = Packet::longest_text;

    NotePad(TeamPost& post, std::size_t largest_packet) : post_(post), largest_packet_(largest_packet) {}

    /// A longer body is cut.
    void write(int rank, const Note& note) {
        const utils::Bytes body = note.body.first(std::min(note.body.size(), longest_body));
        const Heading heading{note.form, static_cast<std::uint32_t>(body.size()), note.key};
        std::vector<std::byte>& page = pages_[rank];
        if (page.size() + sizeof heading + body.size() > largest_packet_) send(rank, std::exchange(page, {}));
        for (const utils::Bytes part : {utils::bytes_of(heading), body})
            page.insert(page.end(), part.begin(), part.end());
    }

    void write_to_all(const Note& note) {
        for (int rank = 0; rank < post_.members().size(); ++rank) write(rank, note);
    }

    void flush() {
        for (const auto& [rank, page] : std::exchange(pages_, {})) send(rank, page);
    }

    /// Calls `use` with each note of a packet.
    template <class Use>
    static void read(utils::Bytes packet, Use use) {
        while (!packet.empty()) {
            const auto heading = utils::take<Heading>(packet);
            if (heading.body_size > packet.size()) throw std::length_error("a note from another rank is cut short");
            use(Note{heading.form, heading.key, packet.first(heading.body_size)});
            packet = packet.subspan(heading.body_size);
        }
    }

private:
    struct Heading {
        Note::Form form;
        std::uint32_t body_size;
        TensorKey key;
    };

    void send(int rank, utils::Bytes page) {
        const Members& members = post_.members();
        if (rank != members.rank()) {
            post_.send(rank, PacketKind::pacing, page);
            return;
        }
        post_.deliver({members.in_world(rank), {PacketKind::pacing, 0, post_.id()}, page});
    }

    TeamPost& post_;
    std::size_t largest_packet_;
    std::map<int, std::vector<std::byte>> pages_;
};

}  // namespace tenon::base
