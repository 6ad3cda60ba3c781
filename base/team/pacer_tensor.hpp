#pragma once

#include "base/coll/call.hpp"

#include <tenon/detail/request.hpp>

#include <chrono>
#include <compare>
#include <cstdint>
#include <exception>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::base {

/// A 128-bit hash that stands for a tensor's name in control messages, so that no name has to be sent or remembered.
struct TensorKey {
    static TensorKey of(std::string_view name) { return {std::hash<std::string_view>()(name), utils::mix(0, name)}; }

    auto operator<=>(const TensorKey&) const = default;

    std::uint64_t first;
    std::uint64_t second;
};

/// Numbers the interval from one of a team's barriers or blocking collectives to the next. The numbers rise, and are
/// the same on all ranks.
using BarrierEpoch = std::uint64_t;

/// The description of a named collective that a rank sends to the coordinator. All but the priority must be equal on
/// all ranks.
struct TensorDesc {
    [[nodiscard]] bool is_reduction() const { return reduction != detail::Reduction::absent; }
    [[nodiscard]] std::uint64_t bytes() const { return count * element.size; }

    [[nodiscard]] Call call() const {
        return {.name = is_reduction() ? "allreduce" : "broadcast",
                .count = count,
                .element = element,
                .reduction = reduction,
                .root = is_reduction() ? Call::rootless : root};
    }

    std::uint64_t count;
    detail::ElementType element;
    detail::Reduction reduction;
    std::int32_t root;
    std::int32_t priority;
    std::uint32_t runs_program_code;
};

/// A named collective on this rank, from its submission to its end.
struct Tensor {
    std::string name;
    TensorKey key;
    TensorDesc desc;
    detail::Request request;
    detail::StateReference future;
    std::chrono::steady_clock::time_point submitted_at;
    std::string fault = {};  ///< what is wrong with its arguments, or empty

    std::size_t ordered = 0;                  ///< the bytes that have been put in chunks, finished or not
    std::optional<std::string> lacking = {};  ///< which ranks have not submitted it, as of the last inquiry
    std::exception_ptr error = nullptr;
};

/// A range of one tensor's bytes.
struct Piece {
    [[nodiscard]] std::span<std::byte> bytes() const {
        return {static_cast<std::byte*>(tensor->request.output) + offset, size};
    }
    [[nodiscard]] bool is_last() const { return offset + size == tensor->desc.bytes(); }

    Tensor* tensor;
    std::size_t offset;
    std::size_t size;
};

/// The pieces that are concatenated and sent in one collective.
using Chunk = std::vector<Piece>;

inline std::size_t size_of(const Chunk& chunk) {
    std::size_t size = 0;
    for (const Piece& piece : chunk) size += piece.size;
    return size;
}

}  // namespace tenon::base
