#include "tools/check/coll_case.hpp"

#include "utils/hash.hpp"

#include <algorithm>
#include <numeric>

namespace tenon::check {
namespace {

using framework::has_blocks_in_input;
using framework::has_blocks_in_output;

constexpr Element untouched = {0xdeadbeef, 0xdeadbeef, 0xdeadbeef};

std::size_t index_of(int rank) { return static_cast<std::size_t>(rank); }

}  // namespace

CollCase::CollCase(framework::Operation operation, int ranks, std::size_t count, std::uint64_t seed)
    : operation_(operation),
      ranks_(ranks),
      count_(count),
      seed_(seed),
      root_(static_cast<int>(draw(0, 0, 0) % index_of(ranks))) {
    if (!reduces() || operation == TENON_COLL_REDUCE_SCATTER) return;
    for (int rank = 0; rank < ranks; ++rank) {
        for (std::size_t i = 0; i < count; ++i) {
            const Element own = value(rank, 0, i);
            prefixes_.push_back(rank == 0 ? own : combination()(prefixes_[prefixes_.size() - count], own));
        }
    }
}

bool CollCase::reduces() const {
    return (operation_ >= TENON_COLL_REDUCE && operation_ <= TENON_COLL_REDUCE_SCATTER) || combination().is_for_scan;
}

std::size_t CollCase::room(framework::Operation operation, int ranks, std::size_t count) {
    const auto blocks = [&](bool has_blocks) { return has_blocks ? index_of(ranks) : 1; };
    return (blocks(has_blocks_in_input(operation)) + blocks(has_blocks_in_output(operation))) * count + 3;
}

CollCase::Buffers CollCase::prepare(int rank, std::span<Element> memory) const {
    Buffers buffers{memory.first(room()), {}, {}};
    const bool gives = operation_ != TENON_COLL_SCATTER || rank == root_;
    const bool gets = (operation_ != TENON_COLL_REDUCE && operation_ != TENON_COLL_GATHER) || rank == root_;
    for (int peer = 0; gives && peer < (has_blocks_in_input(operation_) ? ranks_ : 1); ++peer)
        buffers.input_counts.push_back(count_between(rank, peer));
    for (int peer = 0; gets && peer < (has_blocks_in_output(operation_) ? ranks_ : 1); ++peer)
        buffers.output_counts.push_back(count_between(peer, rank));
    const auto total = [](std::span<const std::size_t> counts) { return std::reduce(counts.begin(), counts.end()); };

    // A guard element on each side of a buffer detects writes out of bounds.
    std::size_t input_start = 1;
    std::size_t output_start = total(buffers.input_counts) + 2;
    if (gives && gets && (operation_ == TENON_COLL_BROADCAST || is_chosen(rank, 2))) {
        output_start = 1;
        if (!has_blocks_in_input(operation_) && has_blocks_in_output(operation_))
            input_start += total(std::span(buffers.output_counts).first(index_of(rank)));
        if (has_blocks_in_input(operation_) && !has_blocks_in_output(operation_))
            output_start += index_of(rank) * count_;
    }
    buffers.input = memory.subspan(input_start, total(buffers.input_counts));
    buffers.output = memory.subspan(output_start, total(buffers.output_counts));

    std::ranges::fill(buffers.memory, untouched);
    auto next = buffers.input.begin();
    for (int peer = 0; peer < std::ssize(buffers.input_counts); ++peer) {
        for (std::size_t i = 0; i < buffers.input_counts[index_of(peer)]; ++i) *next++ = value(rank, peer, i);
    }
    return buffers;
}

std::string CollCase::verify(int rank, const Buffers& buffers) const {
    std::vector<Element> reference(room());
    const Buffers before = prepare(rank, reference);
    auto next = before.output.begin();
    auto actual = buffers.output.begin();
    for (int block = 0; block < std::ssize(before.output_counts); ++block) {
        for (std::size_t i = 0; i < before.output_counts[index_of(block)]; ++i, ++next, ++actual) {
            const bool is_open = operation_ == TENON_COLL_EXCLUSIVE_SCAN && rank == 0;
            *next = is_open ? *actual : expected(rank, block, i);
            if (reduces()) next->trace = actual->trace;
        }
    }
    const Element* const wrong = std::to_address(std::ranges::mismatch(buffers.memory, reference).in1);
    if (wrong == std::to_address(buffers.memory.end())) return {};
    const std::ptrdiff_t index = wrong - buffers.output.data();
    const std::string where = describe() + ": on rank " + std::to_string(rank);
    if (index < 0 || index >= std::ssize(buffers.output)) return where + ", memory outside the output has changed";
    return where + ", element " + std::to_string(index) + " of the output is wrong";
}

std::uint64_t CollCase::fingerprint(const Buffers& buffers) const {
    std::uint64_t hash = 0;
    if (operation_ != TENON_COLL_ALLREDUCE) return hash;
    for (const Element& element : buffers.output) hash = utils::mix(hash, element.trace);
    return hash;
}

std::string CollCase::describe() const {
    return std::string(framework::operation_names.at(operation_)) + " of " + std::to_string(count_) + " elements on " +
           std::to_string(ranks_) + " ranks, seed " + std::to_string(seed_);
}

std::uint64_t CollCase::draw(std::uint64_t a, std::uint64_t b, std::uint64_t c) const {
    using utils::mix;
    return mix(mix(mix(mix(mix(mix(seed_ + 1, count_), operation_), a), b), c), 0);
}

// The seed decides whether all ranks, none, or a random subset are chosen. `aspect` is 1 for symmetric memory, and 2
// for working in place.
bool CollCase::is_chosen(int rank, std::uint64_t aspect) const {
    const std::uint64_t how_many = draw(0, aspect, 0) % 3;
    return how_many == 2 ? draw(0, aspect, index_of(rank) + 1) % 2 == 0 : how_many == 0;
}

std::size_t CollCase::count_between(int from, int to) const {
    if (framework::has_size(operation_)) return count_;
    const std::uint64_t drawn = draw(1, index_of(from), operation_ == TENON_COLL_ALLTOALLV ? index_of(to) : 0);
    return drawn % 4 == 0 ? 0 : drawn / 4 % (count_ + 1);
}

Element CollCase::value(int from, int to, std::size_t index) const {
    const std::uint64_t block = (seed_ + index_of(from) * 8192 + (has_blocks_in_input(operation_) ? index_of(to) : 0))
                                << 24;
    const std::uint64_t drawn = utils::mix(block + index + 1, 0);
    return {static_cast<std::uint32_t>(drawn) | 1, static_cast<std::uint32_t>(drawn >> 32),
            static_cast<std::uint32_t>(drawn >> 16)};
}

Element CollCase::expected(int rank, int block, std::size_t index) const {
    const auto prefix_to = [&](int last) { return prefixes_[index_of(last) * count_ + index]; };
    switch (operation_) {
        case TENON_COLL_BROADCAST:
        case TENON_COLL_SCATTER: return value(root_, rank, index);
        case TENON_COLL_REDUCE:
        case TENON_COLL_ALLREDUCE: return prefix_to(ranks_ - 1);
        case TENON_COLL_INCLUSIVE_SCAN: return prefix_to(rank);
        case TENON_COLL_EXCLUSIVE_SCAN: return prefix_to(rank - 1);
        case TENON_COLL_REDUCE_SCATTER: break;
        default: return value(block, rank, index);
    }
    Element sum = value(0, rank, index);
    for (int peer = 1; peer < ranks_; ++peer) sum = combination()(sum, value(peer, rank, index));
    return sum;
}

std::vector<std::size_t> awkward_counts(int ranks, std::size_t largest) {
    const std::size_t team = index_of(ranks);
    std::vector<std::size_t> counts = {0,   1,   4,   5,    team - 1, team,  team + 1, 2 * team + 1,
                                       165, 166, 683, 1367, 10'923,   50'021};
    std::ranges::sort(counts);
    counts.erase(std::ranges::unique(counts).begin(), counts.end());
    std::erase_if(counts, [&](std::size_t count) { return count > largest; });
    return counts;
}

std::vector<CollCase> awkward_cases(int ranks, std::size_t most, std::uint64_t seed) {
    std::vector<CollCase> cases;
    for (const std::size_t count : awkward_counts(ranks, most)) {
        for (framework::Operation operation = 0; operation < framework::barrier_operation; ++operation) {
            if (CollCase::room(operation, ranks, count) <= most) cases.emplace_back(operation, ranks, count, seed);
        }
    }
    return cases;
}

}  // namespace tenon::check
