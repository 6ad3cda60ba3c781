// The built-in reductions as vector loops, compiled once for each instruction set. Each works element by element, so
// all give the same results.
#pragma once

#include <tenon/detail/reducer.hpp>

#include <cstddef>
#include <cstdint>

namespace tenon::base {

/// In bytes. For less data, looking up the vector loop costs more than the loop saves.
inline constexpr std::size_t smallest_vectorised = 64;

enum class InstructionSet : std::uint8_t { baseline, avx2, avx512 };

/// The best instruction set that this CPU supports.
InstructionSet best_instruction_set();

/// `result` is equal to `left` or `right`, or overlaps neither. `size` is in bytes.
using VectorLoop = void (*)(void* result, const void* left, const void* right, std::size_t size);

/// Returns null if there is no such loop: for long double, 128-bit integers, bool, complex products, and the program's
/// own operations.
VectorLoop vector_loop_for(InstructionSet set, detail::Reduction reduction, detail::ElementType element);

}  // namespace tenon::base
