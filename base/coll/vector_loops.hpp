// The built-in reductions as vector loops, compiled once for each instruction set. Each works element by element, so
// all give the same results.
#pragma once

#include <tenon/detail/reducer.hpp>

#include <cstddef>
#include <cstdint>

namespace tenon::base {

/// Bytes. Below it, finding the loop costs more than it saves.
inline constexpr std::size_t smallest_vectorised = 64;

enum class InstructionSet : std::uint8_t { baseline, avx2, avx512 };

/// The best that this CPU has.
InstructionSet best_instruction_set();

/// `result` is `left`, `right` or apart from both. `size` is in bytes.
using VectorLoop = void (*)(void* result, const void* left, const void* right, std::size_t size);

/// Null if there is none: for long double, 128-bit integers, bool, complex products, and the program's own.
VectorLoop vector_loop_for(InstructionSet set, detail::Reduction reduction, detail::ElementType element);

}  // namespace tenon::base
