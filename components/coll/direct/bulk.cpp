#include "components/coll/direct/bulk.hpp"

#include <cstring>
#include <string>

namespace tenon::direct {
namespace {

constexpr std::size_t smallest_chunk = 4096;

// Up to here a second step costs more than reading all of every rank's data.
constexpr std::size_t largest_read_whole = std::size_t{16} << 10;

struct Never {
    static bool test() { return false; }
};

}  // namespace

utils::Routine Bulk::run(mca::Call call, std::size_t block, bool contributes) {
    call_ = call;
    if (memory_.empty()) memory_ = team_.memory_of(team_.rank());
    const bool is_unequal = call->operation == TENON_COLL_ALLTOALLV;
    const bool is_sliced = goes_in_slices();
    Pointer own{.longest_block = block, .balance = is_unequal ? balance() : 0};
    if (contributes || is_sliced) own.place = may_point_at_input() ? Place::input : Place::stage;

    Chunk chunk{0, chunk_size()};
    Survey all;
    do {
        if (own.place != Place::nowhere) is_unequal ? present_unequal(chunk, own) : present(chunk, own);
        post(own);
        co_await notes_;
        if (chunk.offset == 0) {
            all = survey();
            if (is_unequal) check_block_sizes();
            if (all.balance != 0) co_await Never();  // another rank has found the pair that disagrees
            if (!all.any_stage)
                chunk.size = is_sliced ? chunk.size * static_cast<std::size_t>(team_.size()) : all.longest_block;
        }
        find_sources(chunk);
        if (is_sliced) {
            co_await reduce_in_slices(chunk);
        } else {
            reader_.read(call, chunk, [this](int rank) { return sources_[static_cast<std::size_t>(rank)]; });
        }
        chunk.offset += chunk.size;
    } while (chunk.offset < all.longest_block);

    if (all.any_input && !is_sliced) {  // its owner must not go on while it is being read
        post({});
        co_await notes_;
    }
}

// Each rank reduces a slice for all, so that no rank reads more than twice the data, however many there are.
utils::Routine Bulk::reduce_in_slices(Chunk chunk) {
    const Chunk own = slice_of(chunk, team_.rank());
    const std::span<std::byte> result = next_stage(own.size);
    reader_.fold(call_, result, team_.size(),
                 [&](int rank) { return sources_[static_cast<std::size_t>(rank)] + (own.offset - chunk.offset); });
    post({.offset = offset_of(result.data())});
    co_await notes_;
    if (call_->operation == TENON_COLL_REDUCE && team_.rank() != call_->root) co_return;
    for (int step = 0; step < team_.size(); ++step) {
        const int rank = team_.wrap(team_.rank() + step);
        mca::copy(slice_of(chunk, rank).of(call_.output()), notes_.memory_of(rank) + pointer_of(rank).offset);
    }
}

bool Bulk::goes_in_slices() const {
    const bool reduces = call_->operation == TENON_COLL_ALLREDUCE || call_->operation == TENON_COLL_REDUCE;
    return reduces && team_.size() > 2 && call_->size * static_cast<std::size_t>(team_.size()) > largest_read_whole;
}

bool Bulk::may_point_at_input() const {
    const std::size_t size =
        is_addressed(call_->operation) ? call_.input(0, team_.size()).size() : call_.contribution(team_.rank()).size();
    const std::size_t offset = offset_of(static_cast<const std::byte*>(call_->input));
    const bool is_overwritten = call_->input == call_->output && call_->combine != nullptr &&
                                !is_addressed(call_->operation) && !goes_in_slices();
    return offset < memory_.size() && size <= memory_.size() - offset && !is_overwritten;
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
    if (2 * size > stages_.size() || stages_.empty()) {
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
    static_assert(sizeof pointer <= sizeof Notes::Note::brief);
    std::memcpy(notes_.next().brief.data(), &pointer, sizeof pointer);
    notes_.post(call_->signature);
}

Bulk::Pointer Bulk::pointer_of(int rank) const {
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
        all.longest_block = std::max(all.longest_block, pointer.longest_block);
        all.balance += pointer.balance;
    }
    return all;
}

void Bulk::check_block_sizes() const {
    for (int rank = 0; rank < team_.size(); ++rank) {
        const std::size_t sent = entry_of(rank).block_size;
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
