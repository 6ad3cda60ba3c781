#include "base/coll/arguments.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <utility>

namespace tenon::base {
namespace {

using detail::Request;

[[noreturn, gnu::cold]] void refuse_counts(const Request& request, const std::string& need) {
    throw UsageError(fmt::format("{} has an input of {} elements and an output of {}, and needs {}",
                                 framework::operation_names.at(request.operation), request.input_count,
                                 request.output_count, need));
}

[[noreturn, gnu::cold]] void refuse_sizes(const Request& request, std::size_t ranks, bool is_input_whole,
                                          bool is_output_whole) {
    const std::string blocks = fmt::format("one equal block for each of {} ranks", ranks);
    if (is_input_whole == is_output_whole) refuse_counts(request, is_input_whole ? blocks + " in both" : "them equal");
    refuse_counts(request, fmt::format("{} in the {}, and one such block in the other", blocks,
                                       is_input_whole ? "input" : "output"));
}

[[noreturn, gnu::cold]] void refuse_overlap(const Request& request, bool is_own_block) {
    throw UsageError(
        fmt::format("the input and output of {} overlap. They must be apart, or {}",
                    framework::operation_names.at(request.operation),
                    is_own_block ? "the shorter must be this rank's own block of the longer" : "start together"));
}

/// Throws unless the buffers are disjoint or in place. In place, the input starts `shift` bytes after the output. The
/// output is null if a Packing, which has checked the real buffers, supplies it later.
void check_overlap(const Request& request, std::ptrdiff_t shift, bool is_own_block) {
    const auto input = reinterpret_cast<std::uintptr_t>(request.input);
    const auto output = reinterpret_cast<std::uintptr_t>(request.output);
    if (input < output + request.output_count * request.element.size &&
        output < input + request.input_count * request.element.size && request.input_count != 0 &&
        request.output_count != 0 && output != 0 && static_cast<std::ptrdiff_t>(input - output) != shift) [[unlikely]] {
        refuse_overlap(request, is_own_block);
    }
}

}  // namespace

void Arguments::check(const Request& request, int rank, int ranks) {
    const std::uint32_t operation = request.operation;
    if (!framework::has_size(operation)) [[unlikely]] {
        check_unequal(request, rank, ranks);
        return;
    }
    const bool is_input_whole = framework::has_blocks_in_input(operation);
    const bool is_output_whole = framework::has_blocks_in_output(operation);
    const auto blocks = static_cast<std::size_t>(ranks);
    call.count = !is_input_whole ? request.input_count : request.output_count / (is_output_whole ? blocks : 1);
    for_component.size = call.count * request.element.size;

    if (framework::has_root(operation)) {
        if (request.root < 0 || request.root >= ranks)
            throw_rank_out_of_range(request.root, static_cast<unsigned>(ranks));
        call.root = request.root;
        if (rank != request.root) return;  // a non-root rank uses only the buffer that the count came from
    }
    if (request.input_count != call.count * (is_input_whole ? blocks : 1) ||
        request.output_count != call.count * (is_output_whole ? blocks : 1)) [[unlikely]] {
        refuse_sizes(request, blocks, is_input_whole, is_output_whole);
    }
    const auto own_block = static_cast<std::ptrdiff_t>(for_component.size) * rank;
    check_overlap(request, (is_output_whole ? own_block : 0) - (is_input_whole ? own_block : 0),
                  is_input_whole != is_output_whole);
}

// For allgatherv and alltoallv: checks the per-rank counts, and turns them into byte offsets.
void Arguments::check_unequal(const Request& request, int rank, int ranks) {
    const auto own = static_cast<std::size_t>(rank);
    const std::size_t each = static_cast<std::size_t>(ranks) + 1;
    if (2 * each > few_offsets_.size()) many_offsets_ = std::make_unique_for_overwrite<std::size_t[]>(2 * each);
    std::size_t* next = many_offsets_ ? many_offsets_.get() : few_offsets_.data();
    const auto add_offsets = [&](Request::Counts counts, std::size_t room, const char* buffer) {
        if (std::cmp_not_equal(counts.size(), ranks))
            throw UsageError(fmt::format("{} has {} counts for its {}, and the team has {} ranks", call.name.text,
                                         counts.size(), buffer, ranks));
        std::size_t total = 0;
        *next++ = 0;
        for (const std::size_t count : counts) {
            if (count > room - total) refuse_counts(request, fmt::format("more for the counts of its {}", buffer));
            total += count;
            *next++ = total * request.element.size;
        }
        return total;
    };
    // A buffer may be longer than the sum of its counts, so only the used part is checked for overlap.
    Request used = request;
    call.count = for_component.size = 0;
    for_component.output_offsets = next;
    used.output_count = add_offsets(request.output_counts, request.output_count, "output");
    call.digest = Call::own_counts;

    if (request.operation == TENON_COLL_ALLTOALLV) {
        for_component.input_offsets = next;
        used.input_count = add_offsets(request.input_counts, request.input_count, "input");
        check_overlap(used, 0, false);
        return;
    }
    if (request.input_count != request.output_counts[own])
        refuse_counts(request, fmt::format("an input of {}, as its own count says", request.output_counts[own]));
    for (const std::size_t count : request.output_counts) call.digest = utils::mix(call.digest, count);
    call.count = used.output_count;
    check_overlap(used, static_cast<std::ptrdiff_t>(for_component.output_offsets[own]), true);
}

void make_zero_or_one(std::span<std::byte> integers, std::size_t element_size) {
    for (std::size_t offset = 0; offset < integers.size(); offset += element_size) {
        const std::span<std::byte> integer = integers.subspan(offset, element_size);
        if (std::ranges::all_of(integer, [](std::byte byte) { return byte == std::byte{0}; })) continue;
        std::ranges::fill(integer, std::byte{0});
        (std::endian::native == std::endian::little ? integer.front() : integer.back()) = std::byte{1};
    }
}

void throw_rank_out_of_range(int rank, unsigned ranks) {
    throw UsageError(fmt::format("rank {} is out of range: the team has {} ranks", rank, ranks));
}

}  // namespace tenon::base
