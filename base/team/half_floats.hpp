// Converts between floats and the 16-bit formats bf16 and fp16, for the pacer's compression. The values of a block
// share a scale: each is stored multiplied by 2 to the power of that scale.
#pragma once

#include <cstdint>
#include <span>

namespace tenon::base {

enum class HalfFormat : std::uint8_t { bf16, fp16 };

/// Stands for a value that is out of the format's range, or is infinite or a NaN. It is a NaN in both formats.
inline constexpr std::uint16_t out_of_range = 0x7fff;

/// Returns the scale that brings the largest finite value to the top of fp16's range. Returns 0 for bf16, which has the
/// range of a float.
std::int16_t scale_for(HalfFormat format, std::span<const float> values);

/// Converts `values` to 16 bits with error feedback. Each value first takes up to half an ulp from its entry in
/// `errors`, and is then rounded to nearest, ties to even. The entry keeps what was not taken, and gains what was
/// rounded off. A value that would be off by more than the format's precision becomes `out_of_range`, and its entry
/// stays as it is.
void narrow(HalfFormat format, std::int16_t scale, std::span<const float> values, float* errors, std::uint16_t* halves);

void widen(HalfFormat format, std::int16_t scale, std::span<const std::uint16_t> halves, float* values);
void widen_and_add(HalfFormat format, std::int16_t scale, std::span<const std::uint16_t> halves, float* sums);

}  // namespace tenon::base
