#pragma once

#include "base/memory/allocation.hpp"
#include "base/teams/call.hpp"
#include "utils/bytes.hpp"

#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace tenon::base {

/// Allreduce, broadcast and alltoall on any memory. For each chunk, ranks copy into a symmetric stage, meet, and read
/// each other's. The stage has two halves, used in turn, so that one meeting also frees the half before last.
class StagedCollectives {
public:
    explicit StagedCollectives(TeamState& team) : team_(team) {}

    void allreduce(utils::Bytes input, std::span<std::byte> output, const detail::Reducer& reducer);
    void broadcast(std::span<std::byte> data, detail::ElementType element, int root);
    void alltoall(utils::Bytes input, std::span<std::byte> output, detail::ElementType element);

    /// After calls that differed, which leave the ranks at different halves.
    void start_over() { half_ = 0; }

private:
    /// Makes each half at least `least` bytes, and returns how many it is.
    std::size_t prepare(const Call& call, std::size_t least);

    /// This rank's part of the next half.
    std::byte* next_half();

    void read(int rank, std::size_t offset, std::span<std::byte> target);
    const std::byte* view(int rank, std::size_t offset, std::size_t size);

    /// Combines that part of every rank's stage, in the order of ranks.
    void reduce_into(std::span<std::byte> result, std::size_t offset, const detail::Reducer& reducer);
    void reduce_in_slices(const Call& call, std::byte* own_half, std::span<std::byte> result,
                          const detail::Reducer& reducer);

    struct alignas(64) Line {
        std::array<std::byte, 64> bytes;
    };

    TeamState& team_;
    Block stage_;
    std::uint64_t stage_serial_ = 0;
    std::size_t half_ = 0;  // the offset of the current one in the heap
    std::vector<Line> scratch_;
};

}  // namespace tenon::base
