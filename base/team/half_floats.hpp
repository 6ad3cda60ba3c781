// Floats in 16 bits. A block of them shares a scale: each is stored times 2 to the power of that.
#pragma once

#include <cstdint>
#include <span>

namespace tenon::base {

enum class HalfFormat : std::uint8_t { bf16, fp16 };

/// Stands for a value that is out of the format's range, or is infinite or a NaN. It is a NaN in both formats.
inline constexpr std::uint16_t out_of_range = 0x7fff;

/// The scale that brings the largest finite value to the top of fp16's range. bf16 has the range of a float, and 0.
std::int16_t scale_for(HalfFormat format, std::span<const float> values);

/// Adds to each value up to half a last place of its error, and rounds that to the nearest, ties to even. `errors`
/// keeps the rest, and gains what is rounded off. A value that would be off by more than the format's precision becomes
/// `out_of_range`, and its error stays as it is.
void narrow(HalfFormat format, std::int16_t scale, std::span<const float> values, float* errors, std::uint16_t* halves);

void widen(HalfFormat format, std::int16_t scale, std::span<const std::uint16_t> halves, float* values);
void widen_and_add(HalfFormat format, std::int16_t scale, std::span<const std::uint16_t> halves, float* sums);

}  // namespace tenon::base
