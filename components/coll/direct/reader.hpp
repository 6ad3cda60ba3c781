#pragma once

#include "utils/pages.hpp"
#include "utils/scratch.hpp"

#include <tenon/mca/coll.hpp>

#include <algorithm>
#include <cstddef>
#include <span>

namespace tenon::direct {

/// The same bytes of every block.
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
constexpr bool is_addressed(std::uint32_t operation) {
    return operation == TENON_COLL_REDUCE_SCATTER || operation == TENON_COLL_SCATTER ||
           operation == TENON_COLL_ALLTOALL || operation == TENON_COLL_ALLTOALLV;
}

/// What each operation makes of the ranks' inputs, once they can be read. `source(rank)` is the start of a chunk of
/// that rank's input, in the block that is for this rank if the input has several.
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
                // Each rank starts with another, so that they do not all pull at the same cache.
                for (int rank = rank_; rank < ranks_; ++rank) mca::copy(chunk.of(call.output(rank)), source(rank));
                for (int rank = 0; rank < rank_; ++rank) mca::copy(chunk.of(call.output(rank)), source(rank));
        }
    }

    /// Combines the first `count` ranks' sources in their order. One of them may be `result` itself.
    template <class Source>
    void fold(mca::Call call, std::span<std::byte> result, int count, const Source& source) {
        if (count == 1) return mca::copy(result, source(0));
        if (count == 2) return call.combine(result, source(0), source(1));
        fold_in_tiles(call, result, count, source);
    }

private:
    // The partial result of a tile stays in the nearest cache.
    template <class Source>
    [[gnu::noinline]] void fold_in_tiles(mca::Call call, std::span<std::byte> result, int count, const Source& source) {
        constexpr std::size_t usual_tile = 8192;
        const std::size_t element = call->element_size;
        const std::size_t tile =
            result.size() <= usual_tile ? result.size() : std::max(element, utils::round_down(usual_tile, element));
        for (std::size_t done = 0; done < result.size(); done += tile) {
            const std::span<std::byte> partial = space_.take(std::min(tile, result.size() - done));
            const std::byte* so_far = source(0) + done;
            for (int rank = 1; rank < count - 1; ++rank, so_far = partial.data()) {
                call.combine(partial, so_far, source(rank) + done);
            }
            call.combine(result.subspan(done, partial.size()), so_far, source(count - 1) + done);
        }
    }

    int rank_;
    int ranks_;
    utils::Scratch space_;
};

}  // namespace tenon::direct
