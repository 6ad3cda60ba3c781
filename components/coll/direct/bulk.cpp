#include "components/coll/direct/bulk.hpp"

#include <cstring>
#include <string>

namespace tenon::direct {
namespace {

constexpr std::size_t smallest_chunk = 4096;

// Up to here a second step costs more than reading all of every rank's data.
constexpr std::size_t largest_read_whole = std::size_t{16} << 10;

// A part of a result is still in the nearest cache when it is copied to the peers.
constexpr std::size_t written_at_once = std::size_t{32} << 10;

/// Whether the output has a block from each rank.
constexpr bool gathers(std::uint32_t operation) {
    return operation == TENON_COLL_GATHER || (operation >= TENON_COLL_ALLGATHER && operation <= TENON_COLL_ALLTOALLV);
}

struct Never {
    static bool test() { return false; }
};

}  // namespace

utils::PolledCoroutine Bulk::run(mca::Call call, std::size_t block, bool contributes) {
    call_ = call;
    if (memory_.empty()) memory_ = team_.memory_of(team_.rank());
    const bool is_unequal = call->operation == TENON_COLL_ALLTOALLV;
    const bool is_sliced = goes_in_slices();
    Pointer own{.longest_block = block, .balance = is_unequal ? balance() : 0};
    if (contributes || is_sliced) own.place = may_point_at_input() ? Place::input : Place::stage;

    if (has_output()) {
        const std::span<std::byte> output = call.output(0, gathers(call->operation) ? team_.size() : 1);
        own.has_private_output = !is_symmetric(output);
        own.output = offset_of(output.data());
    }

    Chunk chunk{0, chunk_size()};
    Survey all;
    bool writes = false;
    do {
        if (own.place != Place::nowhere) is_unequal ? present_unequal(chunk, own) : present(chunk, own);
        post(own);
        co_await notes_;
        if (chunk.offset == 0) {
            all = survey();
            if (is_unequal) check_block_sizes();
            if (all.balance != 0) co_await Never();  // another rank has found the pair that disagrees
            writes = !all.any_private_output && (is_sliced || (!all.any_stage && is_better_written()));
            const std::size_t staged_in_slices = chunk.size * static_cast<std::size_t>(team_.size());
            if (!all.any_stage) chunk.size = is_sliced && !writes ? staged_in_slices : all.longest_block;
        }
        find_sources(chunk);
        if (is_sliced && !writes) {
            co_await read_slices(chunk);
        } else if (is_sliced) {
            write_slice(chunk);
        } else if (writes) {
            call->operation == TENON_COLL_BROADCAST ? share_broadcast() : write_blocks();
        } else {
            reader_.read(call, chunk, [this](int rank) { return sources_[static_cast<std::size_t>(rank)]; });
        }
        chunk.offset += chunk.size;
    } while (chunk.offset < all.longest_block);

    if (writes || (all.any_input && !is_sliced)) {  // no rank may go on while its buffers are in use
        post({});
        co_await notes_;
    }
    notes_.prepare_next();
}

void Bulk::fold(Chunk chunk, Chunk part, std::byte* result) {
    reader_.fold(call_, {result, part.size}, team_.size(),
                 [&](int rank) { return sources_[static_cast<std::size_t>(rank)] + (part.offset - chunk.offset); });
}

// Each rank reduces a slice for all, so that no rank reads more than twice the data, however many there are.
utils::PolledCoroutine Bulk::read_slices(Chunk chunk) {
    const Chunk own = slice_of(chunk, team_.rank());
    std::byte* const result = next_stage(own.size).data();
    fold(chunk, own, result);
    post({.offset = offset_of(result)});
    co_await notes_;
    for (int step = 0; has_output() && step < team_.size(); ++step) {
        const int rank = team_.wrap(team_.rank() + step);
        mca::copy(slice_of(chunk, rank).of(call_.output()), notes_.memory_of(rank) + pointer_of(rank).offset);
    }
}

// Only this rank reads its slice of the inputs, so that may be overwritten.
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
    const std::size_t place = call_->output_offsets != nullptr ? call_->output_offsets[team_.rank()]
                                                               : static_cast<std::size_t>(team_.rank()) * call_->size;
    for (int step = 1; step <= team_.size(); ++step) {
        const int rank = team_.wrap(team_.rank() + step);
        if (call_->operation == TENON_COLL_GATHER && rank != call_->root) continue;
        const utils::Bytes block =
            is_addressed(call_->operation) ? call_.input(rank) : call_.contribution(team_.rank());
        mca::copy({output_of(rank) + place, block.size()}, block.data());
    }
}

// The root writes the last of P slices to all others, while they read the rest.
void Bulk::share_broadcast() {
    const std::span<std::byte> data = call_.output();
    const std::size_t read = utils::round_down(data.size() - data.size() / static_cast<std::size_t>(team_.size()),
                                               utils::false_sharing_size);
    if (team_.rank() != call_->root)
        return mca::copy(data.first(read), sources_[static_cast<std::size_t>(call_->root)]);
    for (int rank = 0; rank < team_.size(); ++rank)
        mca::copy({output_of(rank) + read, data.size() - read}, &data[read]);
}

std::byte* Bulk::output_of(int rank) const { return notes_.memory_of(rank) + pointer_of(rank).output; }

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

bool Bulk::may_point_at_input() const {
    if (is_addressed(call_->operation)) return is_symmetric(call_.input(0, team_.size()));
    const bool is_overwritten = call_->input == call_->output && call_->combine != nullptr && !goes_in_slices();
    return is_symmetric(call_.contribution(team_.rank())) && !is_overwritten;
}

std::size_t Bulk::chunk_size() const {
    const std::size_t blocks = is_addressed(call_->operation) ? static_cast<std::size_t>(team_.size()) : 1;
    const std::size_t size = std::max(smallest_chunk, utils::round_down(stage_size_ / blocks, smallest_chunk));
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

// The balances of all ranks add up to 0 if each pair agrees on its size. So all learn of a pair that does not.
std::uint64_t Bulk::balance() const {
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

// Peers may still be reading a stage that is outgrown, so it stays. Doubling bounds what is lost that way.
std::span<std::byte> Bulk::next_stage(std::size_t size) {
    if (size <= sizeof CtrlSlots::Note::text) return std::span(notes_.next().text).first(size);
    if (2 * size > stages_.size()) {
        const std::size_t each = std::max({size, stages_.size(), smallest_chunk});
        stages_ = team_.allocate(2 * utils::round_up(each, smallest_chunk));
    }
    return stages_.subspan(notes_.next_turn() * stages_.size() / 2, size);
}

// A rank reads its own share straight from its input, so that is never staged.
void Bulk::present(Chunk chunk, Pointer& pointer) {
    const std::span<const std::byte> first = chunk.of(call_.contribution(team_.rank()));
    if (pointer.place == Place::input) {
        pointer.offset = offset_of(first.data());
        pointer.pitch = call_->size;
        return;
    }
    const int blocks = is_addressed(call_->operation) ? team_.size() : 1;
    const std::span<std::byte> stage = next_stage(first.size() * static_cast<std::size_t>(blocks));
    pointer.offset = offset_of(stage.data());
    pointer.pitch = first.size();
    if (blocks > 1) {
        for (int rank = 0; rank < blocks; ++rank) {
            const std::span<std::byte> place =
                stage.subspan(static_cast<std::size_t>(rank) * first.size(), first.size());
            if (rank != team_.rank()) mca::copy(place, chunk.of(call_.input(rank)).data());
        }
    } else if (goes_in_slices()) {
        const Chunk own = slice_of(chunk, team_.rank());
        const std::size_t start = own.offset - chunk.offset;
        mca::copy(stage.first(start), first.data());
        mca::copy(stage.subspan(start + own.size), first.subspan(start + own.size).data());
    } else {
        mca::copy(stage, first.data());
    }
}

void Bulk::present_unequal(Chunk chunk, Pointer& pointer) {
    const std::size_t table_size = static_cast<std::size_t>(team_.size()) * sizeof(Entry);
    const auto is_staged = [&](int rank) { return pointer.place == Place::stage && rank != team_.rank(); };
    std::size_t size = table_size;
    for (int rank = 0; rank < team_.size(); ++rank) size += is_staged(rank) ? chunk.of(call_.input(rank)).size() : 0;
    const std::span<std::byte> stage = next_stage(size);
    pointer.offset = offset_of(stage.data());

    std::byte* free = stage.data() + table_size;
    for (int rank = 0; rank < team_.size(); ++rank) {
        const std::span<const std::byte> part = chunk.of(call_.input(rank));
        const Entry entry{offset_of(is_staged(rank) ? free : part.data()), call_.input(rank).size()};
        std::memcpy(&stage[static_cast<std::size_t>(rank) * sizeof entry], &entry, sizeof entry);
        if (is_staged(rank)) mca::copy({std::exchange(free, free + part.size()), part.size()}, part.data());
    }
}

void Bulk::post(const Pointer& pointer) {
    posted_ = pointer;
    static_assert(sizeof pointer <= sizeof CtrlSlots::Note::brief);
    std::memcpy(notes_.next().brief.data(), &pointer, sizeof pointer);
    notes_.post(call_->signature);
}

Bulk::Pointer Bulk::pointer_of(int rank) const {
    if (rank == team_.rank()) return posted_;
    utils::Bytes brief = notes_.of(rank).brief;
    return utils::take<Pointer>(brief);
}

Bulk::Entry Bulk::entry_of(int rank) const {
    const std::byte* table = notes_.memory_of(rank) + pointer_of(rank).offset;
    utils::Bytes entry(table + static_cast<std::size_t>(team_.rank()) * sizeof(Entry), sizeof(Entry));
    return utils::take<Entry>(entry);
}

Bulk::Survey Bulk::survey() const {
    Survey all;
    for (int rank = 0; rank < team_.size(); ++rank) {
        const Pointer pointer = pointer_of(rank);
        all.any_stage |= pointer.place == Place::stage;
        all.any_input |= pointer.place == Place::input;
        all.any_private_output |= pointer.has_private_output;
        all.longest_block = std::max(all.longest_block, pointer.longest_block);
        all.balance += pointer.balance;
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
    const bool has_blocks = is_addressed(call_->operation);
    sources_.assign(static_cast<std::size_t>(team_.size()), nullptr);
    for (int rank = 0; rank < team_.size(); ++rank) {
        const Pointer pointer = pointer_of(rank);
        const std::byte*& source = sources_[static_cast<std::size_t>(rank)];
        if (rank == team_.rank()) {
            if (call_->operation == TENON_COLL_SCATTER && rank != call_->root) continue;
            source = chunk.of(has_blocks ? call_.input(rank) : call_.contribution(rank)).data();
        } else if (call_->operation == TENON_COLL_ALLTOALLV) {
            if (!chunk.of(call_.output(rank)).empty()) source = notes_.memory_of(rank) + entry_of(rank).offset;
        } else if (pointer.place != Place::nowhere) {
            const std::size_t block = has_blocks ? static_cast<std::size_t>(team_.rank()) : 0;
            source = notes_.memory_of(rank) + pointer.offset + block * pointer.pitch;
        }
    }
}

}  // namespace tenon::direct
