#include "components/coll/direct/bulk.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>

namespace tenon::direct {
namespace {

constexpr std::size_t smallest_chunk = 4096;

// While the inputs of all ranks together are no larger than this, it is cheaper for each rank to read them all than to
// reduce in slices, which takes a second step.
constexpr std::size_t largest_read_whole = std::size_t{16} << 10;

// A result is written to the peers in parts of this size, so that each part is still in the L1 cache when it is copied.
constexpr std::size_t written_at_once = std::size_t{32} << 10;
constexpr std::size_t returned_at_once = std::size_t{8} << 10;  // the operands must stay there too

/// Whether the output has a block from each rank.
constexpr bool gathers(std::uint32_t operation) {
    return operation == TENON_COLL_GATHER || (operation >= TENON_COLL_ALLGATHER && operation <= TENON_COLL_ALLTOALLV);
}

/// Awaiting this suspends the collective for good.
struct Never {
    static bool test() { return false; }
};

}  // namespace

std::size_t Bulk::bounce_buffers_size(std::size_t bounce_size, int ranks) {
    return 2 * utils::round_up(std::max(bounce_size, smallest_chunk * static_cast<std::size_t>(ranks)), smallest_chunk);
}

utils::PolledCoroutine Bulk::run(mca::Call call, std::size_t block, bool contributes) {
    call_ = call;
    if (memory_.empty()) memory_ = team_.memory_of(team_.rank());
    const bool is_alltoallv = call->operation == TENON_COLL_ALLTOALLV;
    const bool is_sliced = goes_in_slices();
    Descriptor own{.longest_block = block, .size_checksum = is_alltoallv ? size_checksum() : 0};
    if (contributes || is_sliced) own.location = may_expose_in_place() ? Location::input : Location::bounce;

    if (has_output()) {
        const std::span<std::byte> output = call.output(0, gathers(call->operation) ? team_.size() : 1);
        own.has_private_output = !is_symmetric(output);
        own.output = offset_of(output.data());
    }

    Chunk chunk{0, chunk_size()};
    Summary all;
    bool writes = false;
    do {
        if (own.location != Location::nowhere)
            is_alltoallv ? expose_alltoallv_input(chunk, own) : expose_input(chunk, own);
        post(own);
        co_await slots_;
        if (chunk.offset == 0) {
            all = summarize();
            if (is_alltoallv) check_block_sizes();
            if (all.size_checksum != 0) co_await Never();  // another rank throws for the sizes that disagree
            writes = !all.any_private_output && (is_sliced || (!all.any_bounce && is_better_written()));
            const std::size_t sliced_chunk_size = chunk.size * static_cast<std::size_t>(team_.size());
            if (!all.any_bounce) chunk.size = is_sliced && !writes ? sliced_chunk_size : all.longest_block;
        }
        if (is_sliced && !writes && call->operation == TENON_COLL_ALLREDUCE && team_.size() == 2 && !all.any_input) {
            co_await return_slices(chunk);
            break;
        }
        find_sources(chunk);
        if (is_sliced && !writes) {
            co_await read_slices(chunk);
        } else if (is_sliced) {
            write_slice(chunk);
        } else if (writes) {
            call->operation == TENON_COLL_BROADCAST ? split_broadcast() : write_blocks();
        } else {
            reader_.read(call, chunk, [this](int rank) { return sources_[static_cast<std::size_t>(rank)]; });
        }
        chunk.offset += chunk.size;
    } while (chunk.offset < all.longest_block);

    if (writes || (all.any_input && !is_sliced)) {  // peers may still be using this rank's buffers
        post({});
        co_await slots_;
    }
    slots_.prepare_next();
}

void Bulk::fold(Chunk chunk, Chunk part, std::byte* result) {
    reader_.fold(call_, {result, part.size}, team_.size(),
                 [&](int rank) { return sources_[static_cast<std::size_t>(rank)] + (part.offset - chunk.offset); });
}

// Each rank reduces one slice and then copies the slices of the others. So no rank reads more than twice the size of
// the data, however many ranks there are.
utils::PolledCoroutine Bulk::read_slices(Chunk chunk) {
    const Chunk own = slice_of(chunk, team_.rank());
    std::byte* const result = next_bounce(own.size).data();
    fold(chunk, own, result);
    post({.offset = offset_of(result)});
    co_await slots_;
    for (int step = 0; has_output() && step < team_.size(); ++step) {
        const int rank = team_.wrap(team_.rank() + step);
        mca::copy(slice_of(chunk, rank).of(call_.output()), slots_.memory_of(rank) + descriptor_of(rank).offset);
    }
}

// Each of two ranks overwrites the other's operand with the result. Those cache lines have just come to this core, and
// the owner is going to write to them next, so each makes one round trip. A bounce buffer of its own for the result
// would add a second set of lines. With more ranks, others would still read that buffer when its owner reuses it.
//
// It runs all chunks, of which the first has been exposed. One step returns a chunk's result and exposes the next
// chunk.
utils::PolledCoroutine Bulk::return_slices(Chunk chunk) {
    const int other = 1 - team_.rank();
    const std::size_t tile = utils::round_up(returned_at_once, call_->element_size);
    Descriptor descriptor = posted_;
    while (chunk.offset < call_->size) {
        find_sources(chunk);
        const Chunk own = slice_of(chunk, team_.rank());
        const Chunk theirs = slice_of(chunk, other);
        const std::byte* const returned = memory_.data() + descriptor.offset + (theirs.offset - chunk.offset);
        std::byte* const operand = slots_.memory_of(other) + descriptor_of(other).offset + (own.offset - chunk.offset);
        const Chunk next{chunk.offset + chunk.size, chunk.size};
        if (next.offset < call_->size) expose_input(next, descriptor);
        for (std::size_t done = 0; done < own.size; done += tile) {
            const Chunk part{own.offset + done, std::min(tile, own.size - done)};
            std::byte* const result = &call_.output()[part.offset];
            fold(chunk, part, result);
            mca::copy({operand + done, part.size}, result);
        }
        post(descriptor);
        co_await slots_;
        mca::copy(theirs.of(call_.output()), returned);
        chunk = next;
    }
}

// No other rank reads this rank's slice of the inputs, so in an in-place call the result may overwrite that slice.
void Bulk::write_slice(Chunk chunk) {
    const Chunk own = slice_of(chunk, team_.rank());
    if (call_->operation == TENON_COLL_REDUCE) return fold(chunk, own, output_of(call_->root) + own.offset);
    const std::size_t tile = utils::round_up(written_at_once, call_->element_size);
    for (std::size_t done = 0; done < own.size; done += tile) {
        const Chunk part{own.offset + done, std::min(tile, own.size - done)};
        std::byte* const result = &call_.output()[part.offset];
        fold(chunk, part, result);
        for (int step = 1; step < team_.size(); ++step) {
            mca::copy({output_of(team_.wrap(team_.rank() + step)) + part.offset, part.size}, result);
        }
    }
}

void Bulk::write_blocks() {
    const std::size_t offset = call_->output_offsets != nullptr ? call_->output_offsets[team_.rank()]
                                                                : static_cast<std::size_t>(team_.rank()) * call_->size;
    for (int step = 1; step <= team_.size(); ++step) {
        const int rank = team_.wrap(team_.rank() + step);
        if (call_->operation == TENON_COLL_GATHER && rank != call_->root) continue;
        const utils::Bytes block =
            has_block_per_rank(call_->operation) ? call_.input(rank) : call_.contribution(team_.rank());
        mca::copy({output_of(rank) + offset, block.size()}, block.data());
    }
}

// The root writes the last 1/P of the data to all other ranks, while they read the rest from the root.
void Bulk::split_broadcast() {
    const std::span<std::byte> data = call_.output();
    const std::size_t read = utils::round_down(data.size() - data.size() / static_cast<std::size_t>(team_.size()),
                                               utils::false_sharing_size);
    if (team_.rank() != call_->root)
        return mca::copy(data.first(read), sources_[static_cast<std::size_t>(call_->root)]);
    for (int rank = 0; rank < team_.size(); ++rank)
        mca::copy({output_of(rank) + read, data.size() - read}, &data[read]);
}

std::byte* Bulk::output_of(int rank) const { return slots_.memory_of(rank) + descriptor_of(rank).output; }

bool Bulk::has_output() const {
    const bool goes_to_root = call_->operation == TENON_COLL_REDUCE || call_->operation == TENON_COLL_GATHER;
    return !goes_to_root || team_.rank() == call_->root;
}

bool Bulk::is_better_written() const {
    return call_->operation == TENON_COLL_BROADCAST ||
           (gathers(call_->operation) && call_->operation != TENON_COLL_ALLTOALLV);
}

bool Bulk::is_symmetric(utils::Bytes buffer) const {
    const std::size_t offset = offset_of(buffer.data());
    return offset < memory_.size() && buffer.size() <= memory_.size() - offset;
}

bool Bulk::goes_in_slices() const {
    const bool reduces = call_->operation == TENON_COLL_ALLREDUCE || call_->operation == TENON_COLL_REDUCE;
    return reduces && call_->size * static_cast<std::size_t>(team_.size()) > largest_read_whole;
}

// Whether peers can read the input in place. They cannot if an in-place reduction would overwrite it meanwhile.
bool Bulk::may_expose_in_place() const {
    if (has_block_per_rank(call_->operation)) return is_symmetric(call_.input(0, team_.size()));
    const bool is_overwritten = call_->input == call_->output && call_->combine != nullptr && !goes_in_slices();
    return is_symmetric(call_.contribution(team_.rank())) && !is_overwritten;
}

std::size_t Bulk::chunk_size() const {
    const std::size_t blocks = has_block_per_rank(call_->operation) ? static_cast<std::size_t>(team_.size()) : 1;
    const std::size_t size = std::max(smallest_chunk, utils::round_down(bounce_size_ / blocks, smallest_chunk));
    if (call_->combine == nullptr) return size;
    return std::max(call_->element_size, utils::round_down(size, call_->element_size));
}

std::size_t Bulk::offset_of(const std::byte* own) const {
    return reinterpret_cast<std::uintptr_t>(own) - reinterpret_cast<std::uintptr_t>(memory_.data());
}

Chunk Bulk::slice_of(Chunk chunk, int rank) const {
    const std::size_t size = chunk.of(call_.input()).size();
    const auto ranks = static_cast<std::size_t>(team_.size());
    const std::size_t most = utils::round_up((size + ranks - 1) / ranks, call_->element_size);
    const std::size_t start = std::min(size, most * static_cast<std::size_t>(rank));
    return {chunk.offset + start, std::min(most, size - start)};
}

// A checksum of an alltoallv's sizes: each block counts positively at its sender and negatively at its receiver. The
// checksums of all ranks add up to 0 if every pair agrees on its size, so all ranks learn of a pair that does not.
std::uint64_t Bulk::size_checksum() const {
    const auto hash = [](int from, int to, std::uint64_t size) {
        const std::uint64_t pair = (static_cast<std::uint64_t>(from) << 32 | static_cast<std::uint64_t>(to)) + 1;
        const std::uint64_t mixed = pair * 0x9e3779b97f4a7c15U;
        return size * ((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9U | 1);
    };
    std::uint64_t sum = 0;
    for (int rank = 0; rank < team_.size(); ++rank) {
        sum += hash(team_.rank(), rank, call_.input(rank).size()) - hash(rank, team_.rank(), call_.output(rank).size());
    }
    return sum;
}

// Returns the bounce buffer of the next step. One that has become too small is not freed, because peers may still be
// reading it. The size at least doubles each time, which bounds the memory lost that way.
std::span<std::byte> Bulk::next_bounce(std::size_t size) {
    if (size <= sizeof CtrlSlots::Slot::payload) return std::span(slots_.next().payload).first(size);
    if (2 * size > bounce_buffers_.size()) {
        const std::size_t each = std::max({size, bounce_buffers_.size(), smallest_chunk});
        bounce_buffers_ = team_.allocate(2 * utils::round_up(each, smallest_chunk));
    }
    return bounce_buffers_.subspan(slots_.next_parity() * bounce_buffers_.size() / 2, size);
}

// Makes a chunk of the input readable by peers, and records where. A rank reads its own block or slice straight from
// its input, so that part is not copied to the bounce buffer.
void Bulk::expose_input(Chunk chunk, Descriptor& descriptor) {
    const std::span<const std::byte> first = chunk.of(call_.contribution(team_.rank()));
    if (descriptor.location == Location::input) {
        descriptor.offset = offset_of(first.data());
        descriptor.pitch = call_->size;
        return;
    }
    const int blocks = has_block_per_rank(call_->operation) ? team_.size() : 1;
    const std::span<std::byte> bounce = next_bounce(first.size() * static_cast<std::size_t>(blocks));
    descriptor.offset = offset_of(bounce.data());
    descriptor.pitch = first.size();
    if (blocks > 1) {
        for (int rank = 0; rank < blocks; ++rank) {
            const std::span<std::byte> target =
                bounce.subspan(static_cast<std::size_t>(rank) * first.size(), first.size());
            if (rank != team_.rank()) mca::copy(target, chunk.of(call_.input(rank)).data());
        }
    } else if (goes_in_slices()) {
        const Chunk own = slice_of(chunk, team_.rank());
        const std::size_t start = own.offset - chunk.offset;
        mca::copy(bounce.first(start), first.data());
        mca::copy(bounce.subspan(start + own.size), first.subspan(start + own.size).data());
    } else {
        mca::copy(bounce, first.data());
    }
}

// Exposes a table with one Entry for each rank, followed by the chunks that need a bounce buffer.
void Bulk::expose_alltoallv_input(Chunk chunk, Descriptor& descriptor) {
    const std::size_t table_size = static_cast<std::size_t>(team_.size()) * sizeof(Entry);
    const auto is_bounced = [&](int rank) { return descriptor.location == Location::bounce && rank != team_.rank(); };
    std::size_t size = table_size;
    for (int rank = 0; rank < team_.size(); ++rank) size += is_bounced(rank) ? chunk.of(call_.input(rank)).size() : 0;
    const std::span<std::byte> bounce = next_bounce(size);
    descriptor.offset = offset_of(bounce.data());

    std::byte* free = bounce.data() + table_size;
    for (int rank = 0; rank < team_.size(); ++rank) {
        const std::span<const std::byte> part = chunk.of(call_.input(rank));
        const Entry entry{offset_of(is_bounced(rank) ? free : part.data()), call_.input(rank).size()};
        std::memcpy(&bounce[static_cast<std::size_t>(rank) * sizeof entry], &entry, sizeof entry);
        if (is_bounced(rank)) mca::copy({std::exchange(free, free + part.size()), part.size()}, part.data());
    }
}

void Bulk::post(const Descriptor& descriptor) {
    posted_ = descriptor;
    static_assert(sizeof descriptor <= sizeof CtrlSlots::Slot::inline_data);
    std::memcpy(slots_.next().inline_data.data(), &descriptor, sizeof descriptor);
    slots_.post(call_->signature);
}

Bulk::Descriptor Bulk::descriptor_of(int rank) const {
    if (rank == team_.rank()) return posted_;
    utils::Bytes inline_data = slots_.of(rank).inline_data;
    return utils::take<Descriptor>(inline_data);
}

Bulk::Entry Bulk::entry_of(int rank) const {
    const std::byte* table = slots_.memory_of(rank) + descriptor_of(rank).offset;
    utils::Bytes entry(table + static_cast<std::size_t>(team_.rank()) * sizeof(Entry), sizeof(Entry));
    return utils::take<Entry>(entry);
}

Bulk::Summary Bulk::summarize() const {
    Summary all;
    for (int rank = 0; rank < team_.size(); ++rank) {
        const Descriptor descriptor = descriptor_of(rank);
        all.any_bounce |= descriptor.location == Location::bounce;
        all.any_input |= descriptor.location == Location::input;
        all.any_private_output |= descriptor.has_private_output;
        all.longest_block = std::max(all.longest_block, descriptor.longest_block);
        all.size_checksum += descriptor.size_checksum;
    }
    return all;
}

void Bulk::check_block_sizes() const {
    for (int rank = 0; rank < team_.size(); ++rank) {
        const std::size_t sent = rank == team_.rank() ? call_.input(rank).size() : entry_of(rank).block_size;
        if (sent == call_.output(rank).size()) continue;
        throw mca::Misuse("rank " + std::to_string(rank) + " sends " + std::to_string(sent) + " bytes to rank " +
                          std::to_string(team_.rank()) + ", which expects " +
                          std::to_string(call_.output(rank).size()));
    }
}

void Bulk::find_sources(Chunk chunk) {
    const bool has_blocks = has_block_per_rank(call_->operation);
    sources_.assign(static_cast<std::size_t>(team_.size()), nullptr);
    for (int rank = 0; rank < team_.size(); ++rank) {
        const Descriptor descriptor = descriptor_of(rank);
        const std::byte*& source = sources_[static_cast<std::size_t>(rank)];
        if (rank == team_.rank()) {
            if (call_->operation == TENON_COLL_SCATTER && rank != call_->root) continue;
            source = chunk.of(has_blocks ? call_.input(rank) : call_.contribution(rank)).data();
        } else if (call_->operation == TENON_COLL_ALLTOALLV) {
            if (!chunk.of(call_.output(rank)).empty()) source = slots_.memory_of(rank) + entry_of(rank).offset;
        } else if (descriptor.location != Location::nowhere) {
            const std::size_t block = has_blocks ? static_cast<std::size_t>(team_.rank()) : 0;
            source = slots_.memory_of(rank) + descriptor.offset + block * descriptor.pitch;
        }
    }
}

}  // namespace tenon::direct
