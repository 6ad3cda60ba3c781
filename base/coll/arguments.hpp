#pragma once

#include "base/coll/call.hpp"
#include "framework/team/operation.hpp"

#include <tenon/mca/coll.h>
#include <tenon/detail/request.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace tenon::base {

/// The checked arguments of one collective call, in two forms: `call` is what the ranks compare with each other, and
/// `for_component` is what the coll component gets.
class Arguments {
public:
    /// Throws UsageError if the arguments are invalid.
    Arguments(const detail::Request& request, int rank, int ranks)
        : call(call_of(request)), for_component(blocks_of(request)) {
        const bool has_one_block =
            request.operation == TENON_COLL_ALLREDUCE || request.operation >= TENON_COLL_INCLUSIVE_SCAN;
        if (!has_one_block || !has_matching_blocks(request)) check(request, rank, ranks);
    }
    Arguments(const Arguments&) = delete;
    Arguments& operator=(const Arguments&) = delete;
    ~Arguments() = default;

    /// Whether input and output have equal counts, and are either the same buffer or disjoint. An allreduce or a scan
    /// needs no other check, so its caller may use `call_of` and `blocks_of` without making an Arguments.
    [[nodiscard]] static bool has_matching_blocks(const detail::Request& request) {
        const auto input = reinterpret_cast<std::uintptr_t>(request.input);
        const auto output = reinterpret_cast<std::uintptr_t>(request.output);
        return request.input_count == request.output_count &&
               (input == output ||
                std::min(input - output, output - input) >= request.input_count * request.element.size);
    }
    [[nodiscard]] static Call call_of(const detail::Request& request) {
        return {.name = names[request.operation],
                .count = request.input_count,
                .element = request.element,
                .reduction = request.reducer == nullptr ? detail::Reduction::absent : request.reducer->reduction};
    }
    [[nodiscard]] static tenon_coll_call blocks_of(const detail::Request& request) {
        return {.operation = request.operation,
                .root = request.root,
                .signature = 0,
                .input = request.input,
                .output = request.output,
                .size = request.input_count * request.element.size,
                .element_size = request.element.size,
                .input_offsets = nullptr,
                .output_offsets = nullptr,
                .combine = nullptr,
                .reducer = nullptr,
                .element_kind = request.element.kind,
                .reduction = reduction_in(request.reducer),
                .reserved = {}};
    }

    Call call;
    tenon_coll_call for_component;  ///< the caller fills in `signature`, `combine` and `reducer`

private:
    static std::uint32_t reduction_in(const detail::Reducer* reducer) {
        const bool has_name = reducer != nullptr && reducer->reduction < detail::Reduction::logical_and;
        return static_cast<std::uint32_t>(has_name ? reducer->reduction : detail::Reduction::own);
    }

    static constexpr auto names = [] {
        std::array<Call::Name, framework::operation_count> hashed;
        for (std::size_t i = 0; i < hashed.size(); ++i) hashed[i] = framework::operation_names[i];
        return hashed;
    }();

    void check(const detail::Request& request, int rank, int ranks);
    void check_unequal(const detail::Request& request, int rank, int ranks);

    // Storage for the offsets of allgatherv and alltoallv. Teams of up to 16 ranks need no allocation.
    std::array<std::size_t, 34> few_offsets_;
    std::unique_ptr<std::size_t[]> many_offsets_;
};

constexpr bool is_logical(detail::Reduction reduction) {
    return reduction >= detail::Reduction::logical_and && reduction <= detail::Reduction::logical_xor;
}

/// Replaces each integer other than 0 with 1. A logical reduction needs this where its result is one rank's input, to
/// which the operation has never been applied.
void make_zero_or_one(std::span<std::byte> integers, std::size_t element_size);

[[noreturn]] void throw_rank_out_of_range(int rank, unsigned ranks);

inline void check_rank(int rank, int ranks) {
    if (rank < 0 || rank >= ranks) throw_rank_out_of_range(rank, static_cast<unsigned>(ranks));
}

}  // namespace tenon::base
