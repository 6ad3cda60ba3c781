// Floats in 16 bits.
#pragma once

#include <cstdint>
#include <span>

namespace tenon::base {

enum class HalfFormat : std::uint8_t { bf16, fp16 };

/// Rounds each value plus its error to the nearest, ties to even, and leaves in `errors` what that has lost. One that
/// is too large becomes infinite. Infinities and NaNs leave no error.
void narrow(HalfFormat format, std::span<const float> values, float* errors, std::uint16_t* halves);

void widen(HalfFormat format, std::span<const std::uint16_t> halves, float* values);
void widen_and_add(HalfFormat format, std::span<const std::uint16_t> halves, float* sums);

}  // namespace tenon::base
