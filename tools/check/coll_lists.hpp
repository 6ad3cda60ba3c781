// Lists of coll cases, each aimed at one kind of fault. Unless it says otherwise, a list goes from small to large.
#pragma once

#include "tools/check/coll_case.hpp"

#include <span>
#include <vector>

namespace tenon::check {

using CollCases = std::vector<CollCase>;

/// Returns a case for every operation at counts where algorithms tend to change their behaviour: around the number of
/// ranks, and around the sizes of a cache line, a message and a segment. A rank's buffers fit in `most` elements.
CollCases awkward_cases(int ranks, std::size_t most, std::uint64_t seed);

/// Each operation that has a root, with each of `roots` and each of `counts`, in place and not.
CollCases cases_for_roots(int ranks, std::span<const int> roots, std::span<const std::size_t> counts);

/// Each of `operations` at the fewest elements that fill each of `sizes`. A reduction or scan gets each type with each
/// of its reductions, and any other operation one type of each element size. A size may be listed twice, for other
/// values.
CollCases cases_for_types(int ranks, std::span<const framework::Operation> operations,
                          std::span<const std::size_t> sizes);

/// `calls` calls, each of which differs from the one before in its data and in at most one argument. They expose state
/// that is kept from call to call. Blocks have `least` to `most` bytes.
CollCases similar_cases(int ranks, std::span<const framework::Operation> operations, std::size_t calls,
                        std::size_t least, std::size_t most);

/// Gives the successive cases of each operation all layouts in turn, so that even a few are both in place and not.
void rotate_layouts(CollCases& cases);

/// The `memory_size` that is enough for each of the cases.
std::size_t memory_for(std::span<const CollCase> cases);

}  // namespace tenon::check
