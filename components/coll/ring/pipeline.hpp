// The pipeline that the ring and chain algorithms share. A rank receives segments from the rank before it, may reduce
// them with its own data, and sends them on to the rank after it.
#pragma once

#include "utils/polled_coroutine.hpp"

#include <tenon/mca/coll.hpp>

#include <array>
#include <cstddef>
#include <span>

namespace tenon::ring {

/// The most receives that a rank has posted at a time.
inline constexpr std::size_t window = 4;

/// What this rank does with one segment.
struct Hop {
    std::size_t size = 0;
    bool receives = false;
    bool sends = false;
    const std::byte* own = nullptr;  ///< the right operand for what arrives; if nothing arrives, the value itself
    std::byte* result = nullptr;     ///< gets the value; with no `own` and no receive, it supplies the value
    std::byte* prefix = nullptr;     ///< gets what has arrived, before the reduction (exclusive scan)
};

/// The bytes of scratch memory that `run_pipeline` needs for a reduction.
constexpr std::size_t pipeline_scratch_size(std::size_t segment) { return (2 * window + 1) * segment; }

/// Carries out `hop_at(0)` to `hop_at(count - 1)` in order. To avoid deadlock, the index of the hop that receives a
/// segment must exceed that of the hop that sends it by at most `window`: then the rank that is furthest behind can
/// always proceed.
template <class HopAt>
utils::PolledCoroutine run_pipeline(mca::Team team, mca::Call call, std::span<std::byte> scratch, std::size_t count,
                                    HopAt hop_at) {
    struct Slot {
        Hop hop;
        std::span<std::byte> data;
        mca::Transfer transfer;
    };
    std::array<Slot, 2 * window> slots;
    const std::size_t segment = scratch.size() / pipeline_scratch_size(1);
    std::byte* const spare = scratch.data() + slots.size() * segment;

    for (std::size_t index = 0, opened = 0; index < count; ++index) {
        for (; opened < count && opened < index + window; ++opened) {
            Slot& slot = slots[opened % slots.size()];
            co_await slot.transfer;
            const Hop hop = hop_at(opened);
            std::byte* const target =
                hop.own == nullptr ? hop.result : scratch.data() + opened % slots.size() * segment;
            slot = {hop, {target, hop.size}, {}};
            if (hop.receives) slot.transfer = team.receive(team.wrap(team.rank() - 1), slot.data);
        }
        Slot& slot = slots[index % slots.size()];
        co_await slot.transfer;
        const Hop& hop = slot.hop;
        const std::byte* value = hop.receives || hop.own == nullptr ? slot.data.data() : hop.own;
        if (hop.prefix != nullptr) {  // in an in-place call `prefix` is `own`, so it is written last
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
