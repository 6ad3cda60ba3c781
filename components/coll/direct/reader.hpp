#pragma once

#include "utils/pages.hpp"
#include "utils/scratch.hpp"

#include <tenon/mca/coll.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

namespace tenon::direct {

/// A range of bytes, taken at the same offset from every block. `of` cuts it short at the end of a block.
struct Chunk {
    std::size_t offset;
    std::size_t size;

    template <class Byte>
    [[nodiscard]] std::span<Byte> of(std::span<Byte> block) const {
        const std::span<Byte> rest = block.subspan(std::min(offset, block.size()));
        return rest.first(std::min(size, rest.size()));
    }
};

/// Whether the input has a block for each rank.
constexpr bool has_block_per_rank(std::uint32_t operation) {
    return operation == TENON_COLL_REDUCE_SCATTER || operation == TENON_COLL_SCATTER ||
           operation == TENON_COLL_ALLTOALL || operation == TENON_COLL_ALLTOALLV;
}

/// Computes this rank's output from the inputs of all ranks, once those can be read: it copies or reduces them as the
/// operation requires. `source(rank)` returns the start of the current chunk of that rank's input. If the input has a
/// block for each rank, that is the chunk of the block meant for this rank.
class Reader {
public:
    explicit Reader(mca::Team team) : rank_(team.rank()), ranks_(team.size()) {}

    template <class Source>
    void read(mca::Call call, Chunk chunk, const Source& source) {
        switch (call->operation) {
            case TENON_COLL_REDUCE:
                if (rank_ != call->root) return;
                [[fallthrough]];
            case TENON_COLL_ALLREDUCE:
            case TENON_COLL_REDUCE_SCATTER: return fold(call, chunk.of(call.output()), ranks_, source);
            case TENON_COLL_INCLUSIVE_SCAN: return fold(call, chunk.of(call.output()), rank_ + 1, source);
            case TENON_COLL_EXCLUSIVE_SCAN:
                if (rank_ != 0) fold(call, chunk.of(call.output()), rank_, source);
                return;
            case TENON_COLL_BROADCAST:
            case TENON_COLL_SCATTER: return mca::copy(chunk.of(call.output()), source(call->root));
            case TENON_COLL_GATHER:
                if (rank_ != call->root) return;
                [[fallthrough]];
            default:
                // Each rank starts at a different source, so that they do not all read from one CPU's cache at once.
                for (int rank = rank_; rank < ranks_; ++rank) mca::copy(chunk.of(call.output(rank)), source(rank));
                for (int rank = 0; rank < rank_; ++rank) mca::copy(chunk.of(call.output(rank)), source(rank));
        }
    }

    /// Reduces the sources of ranks 0 to `count - 1`, in rank order. One of the sources may be `result` itself.
    template <class Source>
    void fold(mca::Call call, std::span<std::byte> result, int count, const Source& source) {
        if (count == 1) return mca::copy(result, source(0));
        if (count == 2) return call.combine(result, source(0), source(1));
        fold_in_tiles(call, result, count, source);
    }

private:
    // Reduces a few kilobytes at a time, so that the partial result stays in the L1 cache.
    template <class Source>
    [[gnu::noinline]] void fold_in_tiles(mca::Call call, std::span<std::byte> result, int count, const Source& source) {
        constexpr std::size_t usual_tile = 8192;
        const std::size_t element = call->element_size;
        const std::size_t tile =
            result.size() <= usual_tile ? result.size() : std::max(element, utils::round_down(usual_tile, element));
        for (std::size_t done = 0; done < result.size(); done += tile) {
            const std::span<std::byte> partial = scratch_.take(std::min(tile, result.size() - done));
            const std::byte* so_far = source(0) + done;
            for (int rank = 1; rank < count - 1; ++rank, so_far = partial.data()) {
                call.combine(partial, so_far, source(rank) + done);
            }
            call.combine(result.subspan(done, partial.size()), so_far, source(count - 1) + done);
        }
    }

    int rank_;
    int ranks_;
    utils::Scratch scratch_;
};

}  // namespace tenon::direct
