#pragma once

#include "framework/team/plan.hpp"
#include "tools/check/cases/scope.hpp"
#include "tools/check/coll_lists.hpp"

namespace tenon::check {

inline constexpr const char* serves_no_such_call = "it serves no call of these sizes";

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;

/// Chooses the calls that a coll component is tried with in one team, by what it serves there and by the depth.
struct CollCoverage {
    const Scope& scope;
    const std::string& name;
    const framework::Plan& plan;
    int ranks;

    [[nodiscard]] bool serves(const CollCase& one) const;
    [[nodiscard]] CollCases served(CollCases cases) const;

    /// The operations that it serves at some size up to `most` bytes.
    [[nodiscard]] std::vector<framework::Operation> operations(std::size_t most = SIZE_MAX) const;

    /// The smallest block that it serves in that operation, or 0 if it serves none.
    [[nodiscard]] std::size_t least_size(framework::Operation operation) const;

    /// Blocks on both sides of each power of two, for as long as a buffer has at most `dense` bytes. Likewise for the
    /// component's size parameters, with some multiples and fractions of them, up to `most` bytes.
    [[nodiscard]] CollCases around_edges(std::size_t dense, std::size_t most) const;

    /// One odd block for each factor of `step` from `least` bytes up, for as long as a buffer has at most `most` bytes.
    [[nodiscard]] CollCases ladder(std::size_t least, std::size_t step, std::size_t most) const;

    /// Blocks at and just above each power of two from 2 MiB to 64 MiB. To keep the time down, a team of more than two
    /// ranks gets every other power, and no buffer that is much larger than one such block.
    [[nodiscard]] CollCases large_blocks() const;

    /// Buffers past 2 GiB and past 4 GiB, which a 32-bit size cannot describe.
    [[nodiscard]] CollCases huge_buffers() const;

    /// Calls of one operation, with one root and one size.
    [[nodiscard]] CollCases repeated(framework::Operation operation, std::size_t calls, std::size_t size,
                                     const CollType& type = CollType::of<std::int64_t>(detail::Reduction::sum)) const;

    /// All types and reductions at each of `sizes`, and at the smallest size that it serves if that is above them.
    [[nodiscard]] CollCases all_types(const std::vector<std::size_t>& sizes) const;

    /// See `similar_cases`. A few of these are left to other components, unless `is_exclusive`.
    [[nodiscard]] CollCases similar(std::size_t calls, std::size_t most, bool is_exclusive) const;

    /// Alltoallv calls in which two ranks disagree on a size. With `has_empty_blocks`, one of the sizes may be 0.
    [[nodiscard]] CollCases miscounted(bool has_empty_blocks) const;

    /// The number of blocks in the operation's larger buffer.
    [[nodiscard]] std::size_t blocks_in(framework::Operation operation) const;

    /// Tells the report which operations and sizes the component leaves to others.
    void report_declined() const;
};

}  // namespace tenon::check
