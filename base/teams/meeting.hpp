#pragma once

#include "base/memory/remote_memory.hpp"
#include "base/progress/engine.hpp"
#include "base/teams/call.hpp"

#include <cstddef>
#include <span>

namespace tenon::base {

/// An allreduce of a few bytes, which travel in the cache lines of its flags. It needs no component, so it is how ranks
/// agree on everything else.
///
/// Recursive doubling among the largest power of two of ranks. Each other rank hands its data to one of those first,
/// and gets the result from it last. There are two sets of flags, used in turn: a rank reaches meeting n+2 only after
/// its partners have finished with meeting n.
class Meeting {
public:
    static constexpr std::size_t largest = RemoteMemory::largest_note - sizeof(std::uint64_t);

    static std::size_t footprint(int ranks);

    /// The flags are `footprint` bytes at `offset` in every rank's heap.
    Meeting(RemoteMemory& memory, Engine& engine, int rank, int ranks, std::size_t offset);

    /// `data` is aligned for its elements. Returns false, on every rank, if their calls differ.
    bool allreduce(const Call& call, std::span<std::byte> data, const detail::Reducer* reducer, const Wait& wait);

private:
    RemoteMemory& memory_;
    Engine& engine_;
    int rank_;
    int ranks_;
    std::size_t offset_;
    const tenon_flag* flags_;
    std::uint64_t number_ = 0;
};

}  // namespace tenon::base
