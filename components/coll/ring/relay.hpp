// The pipeline under every ring and chain: segments come from the rank before this one, and go on to the rank after.
#pragma once

#include "utils/polled_coroutine.hpp"

#include <tenon/mca/coll.hpp>

#include <array>
#include <cstddef>
#include <span>

namespace tenon::ring {

/// Segments that a rank may have on their way to it.
inline constexpr std::size_t window = 4;

/// What this rank does with one segment.
struct Hop {
    std::size_t size = 0;
    bool receives = false;
    bool sends = false;
    const std::byte* own = nullptr;  ///< is combined on the right of what arrives, or stands in for it
    std::byte* result = nullptr;     ///< keeps what is passed on; with nothing else, it holds that already
    std::byte* prefix = nullptr;     ///< keeps what has arrived
};

/// The work space that `relay` needs.
constexpr std::size_t relay_space(std::size_t segment) { return (2 * window + 1) * segment; }

/// Takes `hop_at(0)` to `hop_at(count - 1)` in order. The hop that receives a segment must come at most `window` places
/// later in its rank's order than the hop that sends it: then the rank that is furthest behind can always go on.
template <class HopAt>
utils::PolledCoroutine relay(mca::Team team, mca::Call call, std::span<std::byte> space, std::size_t count,
                             HopAt hop_at) {
    struct Slot {
        Hop hop;
        std::span<std::byte> data;
        mca::Transfer transfer;
    };
    std::array<Slot, 2 * window> slots;
    const std::size_t segment = space.size() / relay_space(1);
    std::byte* const spare = space.data() + slots.size() * segment;

    for (std::size_t index = 0, opened = 0; index < count; ++index) {
        for (; opened < count && opened < index + window; ++opened) {
            Slot& slot = slots[opened % slots.size()];
            co_await slot.transfer;
            const Hop hop = hop_at(opened);
            std::byte* const target = hop.own == nullptr ? hop.result : space.data() + opened % slots.size() * segment;
            slot = {hop, {target, hop.size}, {}};
            if (hop.receives) slot.transfer = team.receive(team.wrap(team.rank() - 1), slot.data);
        }
        Slot& slot = slots[index % slots.size()];
        co_await slot.transfer;
        const Hop& hop = slot.hop;
        const std::byte* value = hop.receives || hop.own == nullptr ? slot.data.data() : hop.own;
        if (hop.prefix != nullptr) {  // in place, it overwrites `own`
            mca::copy({spare, hop.size}, value);
            if (hop.sends) call.combine(slot.data, value, hop.own);
            mca::copy({hop.prefix, hop.size}, spare);
        } else if (hop.receives && hop.own != nullptr) {
            const std::span result(hop.result != nullptr ? hop.result : slot.data.data(), hop.size);
            call.combine(result, value, hop.own);
            value = result.data();
        } else if (hop.result != nullptr) {
            mca::copy({hop.result, hop.size}, value);
        }
        if (hop.sends) slot.transfer = team.send(team.wrap(team.rank() + 1), {value, hop.size});
    }
    co_await team.all_transfers();
}

}  // namespace tenon::ring
