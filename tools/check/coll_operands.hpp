// Operands for the built-in reductions. They include the extremes of each type, and yet a result does not depend on
// the order in which they are combined: no floating-point sum or product of them is rounded.
#pragma once

#include "tools/check/coll_type.hpp"

#include <complex>

namespace tenon::check {

/// A binary floating-point format.
struct RealFormat {
    int digits;
    int least_exponent;  ///< the smallest subnormal number is 2 to this power
    int end_exponent;    ///< all finite numbers are below 2 to this power
};

/// In a floating-point sum, at most this many ranks give a number other than 0.
inline constexpr int most_terms = 16;

/// The lowest `width` bits are the operand.
std::uint64_t integer_operand(detail::Reduction reduction, int width, const OperandSeed& seed);
bool boolean_operand(const OperandSeed& seed);
double real_operand(detail::Reduction reduction, const RealFormat& format, const OperandSeed& seed);
std::complex<double> complex_operand(detail::Reduction reduction, const RealFormat& format, const OperandSeed& seed);

/// The exception: a positive term of a sum that is rounded.
double rounded_term(const RealFormat& format, const OperandSeed& seed);

}  // namespace tenon::check
