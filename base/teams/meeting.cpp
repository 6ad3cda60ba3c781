#include "base/teams/meeting.hpp"

#include <array>
#include <bit>
#include <cstring>

namespace tenon::base {
namespace {

constexpr std::uint64_t disagreement = 1;  // in a signature

struct Note {
    std::array<std::byte, Meeting::largest> data;
    std::uint64_t signature;
};
static_assert(sizeof(Note) == RemoteMemory::largest_note);

}  // namespace

std::size_t Meeting::footprint(int ranks) {
    return 2 * std::bit_width(static_cast<unsigned>(ranks)) * sizeof(tenon_flag);
}

Meeting::Meeting(RemoteMemory& memory, Engine& engine, int rank, int ranks, std::size_t offset)
    : memory_(memory),
      engine_(engine),
      rank_(rank),
      ranks_(ranks),
      offset_(offset),
      flags_(reinterpret_cast<const tenon_flag*>(memory.mapped(rank) + offset)) {}

bool Meeting::allreduce(const Call& call, std::span<std::byte> data, const detail::Reducer* reducer, const Wait& wait) {
    const std::uint64_t number = ++number_;
    alignas(64) Note own{.data = {}, .signature = call.signature()};
    alignas(64) Note other;
    utils::copy_bytes(own.data.data(), data);

    const auto flag_of = [&](unsigned round) { return 2 * std::size_t{round} + number % 2; };
    const auto tell = [&](int rank, unsigned round) {
        memory_.signal(rank, offset_ + flag_of(round) * sizeof(tenon_flag), number, utils::bytes_of(own));
    };
    const auto hear = [&](unsigned round) {
        const tenon_flag& flag = flags_[flag_of(round)];
        engine_.wait(wait, [&] { return tenon_flag_read(&flag) >= number; });
        std::memcpy(&other, flag.reserved, sizeof other);
    };
    // The lower rank's data is always on the left, so that both partners compute the same bits.
    const auto combine_with = [&](int rank) {
        if (other.signature != own.signature) own.signature |= disagreement;
        if (data.empty() || (own.signature & disagreement) != 0) return;
        const Note& left = rank < rank_ ? other : own;
        const Note& right = rank < rank_ ? own : other;
        reducer->combine(reducer->operation, own.data.data(), left.data.data(), right.data.data(),
                         data.size() / reducer->element.size);
    };

    const int core = static_cast<int>(std::bit_floor(static_cast<unsigned>(ranks_)));
    if (rank_ >= core) {
        tell(rank_ - core, 0);
        hear(0);
        own = other;
    } else {
        const int extra = rank_ + core;
        if (extra < ranks_) {
            hear(0);
            combine_with(extra);
        }
        for (unsigned round = 1, distance = 1; distance < static_cast<unsigned>(core); ++round, distance *= 2) {
            const int partner = rank_ ^ static_cast<int>(distance);
            tell(partner, round);
            hear(round);
            combine_with(partner);
        }
        if (extra < ranks_) tell(extra, 0);
    }
    if ((own.signature & disagreement) != 0) return false;
    utils::copy_bytes(data.data(), std::span(own.data).first(data.size()));
    return true;
}

}  // namespace tenon::base
