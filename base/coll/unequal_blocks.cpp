#include "base/coll/unequal_blocks.hpp"

#include "base/coll/arguments.hpp"
#include "utils/bytes.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>

namespace tenon::base {
namespace {

using BlockList = UnequalBlocks::List;

/// One of a call's two buffers, as the program describes it.
struct CountedBuffer {
    const char* name;
    std::span<std::byte> bytes;
    detail::Request::Counts counts;
    detail::Request::Counts displacements;
};

BlockList cut_into_blocks(const CountedBuffer& buffer, std::size_t element_size, const char* call, int ranks) {
    const auto require_one_for_each_rank = [&](detail::Request::Counts list, const char* what) {
        if (std::cmp_equal(list.size(), ranks)) return;
        throw UsageError(fmt::format("{} has {} {} for its {}, and the team has {} ranks", call, list.size(), what,
                                     buffer.name, ranks));
    };
    require_one_for_each_rank(buffer.counts, "counts");
    if (!buffer.displacements.empty()) require_one_for_each_rank(buffer.displacements, "displacements");

    const std::size_t room = buffer.bytes.size() / element_size;
    BlockList blocks(buffer.counts.size());
    for (std::size_t rank = 0, end = 0; rank < blocks.size(); ++rank) {
        const std::size_t count = buffer.counts[rank];
        if (count == 0) continue;
        const std::size_t first = buffer.displacements.empty() ? end : buffer.displacements[rank];
        if (first > room || count > room - first) {
            throw UsageError(
                fmt::format("block {} of the {} of {} is out of range: it has {} elements from index {}, "
                            "and the {} has {}",
                            rank, buffer.name, call, count, first, buffer.name, room));
        }
        blocks[rank] = buffer.bytes.subspan(first * element_size, count * element_size);
        end = first + count;
    }
    return blocks;
}

/// The addresses of a block, and its place in its list.
struct BlockExtent {
    std::uintptr_t begin;
    std::uintptr_t end;
    std::size_t index;
};

/// Leaves out the empty blocks.
std::vector<BlockExtent> extents_by_address(const BlockList& blocks) {
    std::vector<BlockExtent> extents;
    extents.reserve(blocks.size());
    for (std::size_t index = 0; index < blocks.size(); ++index) {
        const auto begin = reinterpret_cast<std::uintptr_t>(blocks[index].data());
        if (!blocks[index].empty()) extents.push_back({begin, begin + blocks[index].size(), index});
    }
    std::ranges::sort(extents, {}, &BlockExtent::begin);
    return extents;
}

bool is_alltoallv_in_place(const detail::Request& request) {
    return request.operation == TENON_COLL_ALLTOALL && request.input == request.output;
}

/// Throws if an output block overlaps another, or overlaps an input block in a way that is not in place.
void check_block_overlaps(const UnequalBlocks& blocks, const detail::UnequalRequest& request, std::size_t own) {
    const std::vector<BlockExtent> outputs = extents_by_address(blocks.output);
    const auto clash = std::ranges::adjacent_find(
        outputs, [](const BlockExtent& lower, const BlockExtent& higher) { return higher.begin < lower.end; });
    if (clash != outputs.end()) {
        const auto [first, second] = std::minmax(clash->index, std::next(clash)->index);
        throw UsageError(fmt::format("blocks {} and {} of the output of {} overlap", first, second, name_of(request)));
    }
    const bool is_alltoallv = request.buffers.operation == TENON_COLL_ALLTOALL;
    const auto own_start = [own](const BlockList& list) { return list[list.size() == 1 ? 0 : own].data(); };
    if (is_alltoallv ? is_alltoallv_in_place(request.buffers) : own_start(blocks.input) == own_start(blocks.output))
        return;

    for (const BlockExtent& input : extents_by_address(blocks.input)) {
        const auto output = std::ranges::upper_bound(outputs, input.begin, {}, &BlockExtent::end);
        if (output == outputs.end() || output->begin >= input.end) continue;
        throw UsageError(fmt::format(
            "the input and output of {} overlap. Their blocks must be apart, or {}", name_of(request),
            is_alltoallv ? "the two must start together" : "one must be this rank's own block of the other"));
    }
}

std::size_t bytes_in(const BlockList& blocks) {
    std::size_t size = 0;
    for (const std::span<std::byte> block : blocks) size += block.size();
    return size;
}

/// The address of the first block that is not empty, or else null.
std::byte* start_of(const BlockList& blocks) {
    const auto first = std::ranges::find_if(blocks, [](std::span<std::byte> block) { return !block.empty(); });
    return first == blocks.end() ? nullptr : first->data();
}

bool lie_end_to_end(const BlockList& blocks) {
    const std::byte* next = start_of(blocks);
    for (const std::span<std::byte> block : blocks) {
        if (!block.empty() && block.data() != next) return false;
        next += block.size();
    }
    return true;
}

}  // namespace

const char* name_of(const detail::UnequalRequest& request) {
    switch (request.buffers.operation) {
        case TENON_COLL_GATHER: return "gatherv";
        case TENON_COLL_SCATTER: return "scatterv";
        case TENON_COLL_ALLGATHER: return "allgatherv";
        default: return "alltoallv";
    }
}

std::string describe_wrong_count(bool is_input, int rank, std::size_t count, int root, std::size_t expected) {
    return fmt::format("rank {} has an {} of {} elements, and the counts on rank {} give it {}", rank,
                       is_input ? "input" : "output", count, root, expected);
}

UnequalBlocks::UnequalBlocks(const detail::UnequalRequest& request, int rank, int ranks) {
    const detail::Request& buffers = request.buffers;
    const bool has_root = framework::has_root(buffers.operation);
    if (has_root) check_rank(buffers.root, ranks);
    const bool uses_counts = !has_root || rank == buffers.root;

    const std::size_t width = buffers.element.size;
    const auto blocks_of = [&](bool has_counts, const CountedBuffer& buffer) {
        if (!has_counts) return List{buffer.bytes};
        return uses_counts ? cut_into_blocks(buffer, width, name_of(request), ranks) : List();
    };
    const std::span input_bytes(static_cast<std::byte*>(const_cast<void*>(buffers.input)), buffers.input_count * width);
    const std::span output_bytes(static_cast<std::byte*>(buffers.output), buffers.output_count * width);
    const bool input_has_counts = framework::has_blocks_in_input(buffers.operation);
    const bool output_has_counts = framework::has_blocks_in_output(buffers.operation);
    input = blocks_of(input_has_counts, {"input", input_bytes, buffers.input_counts, request.input_displacements});
    output =
        blocks_of(output_has_counts, {"output", output_bytes, buffers.output_counts, request.output_displacements});
    if (!uses_counts) return;

    const auto own = static_cast<std::size_t>(rank);
    if (input_has_counts != output_has_counts) {
        const std::size_t count = input_has_counts ? buffers.output_count : buffers.input_count;
        const std::size_t expected = (input_has_counts ? buffers.input_counts : buffers.output_counts)[own];
        if (count != expected) {
            throw UsageError(fmt::format("in {}, {}", name_of(request),
                                         describe_wrong_count(!input_has_counts, rank, count, rank, expected)));
        }
    }
    check_block_overlaps(*this, request, own);
}

Packing::Packing(const detail::UnequalRequest& request, int rank, int ranks)
    : blocks_(request, rank, ranks),
      packs_output_(!lie_end_to_end(blocks_.output)),
      packs_input_(!lie_end_to_end(blocks_.input) || (!packs_output_ && is_alltoallv_in_place(request.buffers))) {}

detail::Request Packing::packed(detail::Request request) const {
    request.operation = request.operation == TENON_COLL_ALLTOALL ? TENON_COLL_ALLTOALLV : TENON_COLL_ALLGATHERV;
    request.output = nullptr;
    request.output_count = bytes_in(blocks_.output) / request.element.size;
    if (request.operation == TENON_COLL_ALLTOALLV) {
        request.input = nullptr;
        request.input_count = bytes_in(blocks_.input) / request.element.size;
    }
    return request;
}

void Packing::pack(tenon_coll_call& call, utils::Scratch& scratch) const {
    const std::size_t input_size = packs_input_ ? bytes_in(blocks_.input) : 0;
    const std::span<std::byte> space = scratch.take(input_size + (packs_output_ ? bytes_in(blocks_.output) : 0));
    call.input = packs_input_ ? space.data() : start_of(blocks_.input);
    call.output = packs_output_ ? space.data() + input_size : start_of(blocks_.output);
    if (!packs_input_) return;
    std::byte* next = space.data();
    for (const std::span<std::byte> block : blocks_.input) {
        utils::copy_bytes(next, block);
        next += block.size();
    }
}

void Packing::unpack(const tenon_coll_call& call) const {
    if (!packs_output_) return;
    const auto* next = static_cast<const std::byte*>(call.output);
    for (const std::span<std::byte> block : blocks_.output) {
        utils::copy_bytes(block.data(), {next, block.size()});
        next += block.size();
    }
}

}  // namespace tenon::base
