#include "tools/check/coll_operands.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace tenon::check {
namespace {

using detail::Reduction;

constexpr double infinite = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Each element is in one of eight modes, such as "all operands are negative".
std::uint64_t mode_of(const OperandSeed& seed) { return seed.common % 8; }

double sign_from(std::uint64_t bits) { return bits >> 63 != 0 ? -1 : 1; }
double whole_below(std::uint64_t limit, std::uint64_t bits) { return static_cast<double>(bits % limit); }
std::uint64_t two_to(int exponent) { return std::uint64_t{1} << exponent; }

double term_of_sum(const RealFormat& format, const OperandSeed& seed) {
    const std::uint64_t mode = mode_of(seed);
    const int terms = std::min(seed.ranks, most_terms);
    if (seed.turn >= terms) return -0.0;
    if (mode == 0 && seed.turn == 0) return std::array{not_a_number, infinite, -infinite}.at(seed.own % 3);
    if (mode == 1 && sign_from(seed.common) < 0) return -0.0;
    const int exponent = mode == 2   ? format.least_exponent
                         : mode == 3 ? format.end_exponent - format.digits
                                     : -format.digits / 2;
    const double whole = whole_below(two_to(format.digits) / static_cast<std::uint64_t>(terms), seed.own);
    return sign_from(seed.own) * std::ldexp(whole, exponent);
}

double factor_of_product(const RealFormat& format, const OperandSeed& seed) {
    const double sign = sign_from(seed.own);
    if (mode_of(seed) == 0 && seed.turn == 0) return sign * std::array{not_a_number, infinite, 0.0}.at(seed.own % 3);
    if (seed.turn < 2) return sign * (1 + whole_below(two_to(format.digits / 2) - 1, seed.own));
    return sign * (seed.turn < 6 ? std::array{0.5, 1.0, 2.0}.at(seed.own % 3) : 1);
}

double candidate_for_extreme(const RealFormat& format, const OperandSeed& seed) {
    const double sign = sign_from(seed.own);
    const double magnitude = std::ldexp(whole_below(two_to(format.digits), seed.own),
                                        static_cast<int>(scramble(seed.own) % 12) - format.digits);
    const double largest =
        std::ldexp(static_cast<double>(two_to(format.digits) - 1), format.end_exponent - format.digits);
    switch (mode_of(seed)) {
        case 0: return sign * (seed.turn == 0 ? not_a_number : magnitude);
        case 1: return sign_from(seed.common) * (seed.turn == 0 ? -0.0 : 0.0);
        case 2: return sign * std::array{infinite, largest, std::ldexp(1, format.least_exponent), 0.0}.at(seed.own % 4);
        case 3: return sign_from(seed.common) * magnitude;
        case 4: return sign_from(seed.common) * (1 + std::ldexp(whole_below(4, seed.own), 1 - format.digits));
        case 5: return sign_from(seed.common) * (seed.common / 8 % 2 == 0 ? infinite : magnitude);
        default: return sign * magnitude;
    }
}

}  // namespace

std::uint64_t integer_operand(Reduction reduction, int width, const OperandSeed& seed) {
    const std::uint64_t top = two_to(width - 1);
    const std::uint64_t other = scramble(seed.own);
    const std::uint64_t edge = std::array<std::uint64_t, 5>{0, 1, UINT64_MAX, top, top - 1}.at(other % 5);
    // Few ranks change each bit, or else a large team's result would be all zeros or all ones.
    const std::uint64_t sparse = seed.turn < 4 ? seed.own & other : 0;
    if (reduction == Reduction::bit_and) return ~sparse;
    if (reduction == Reduction::bit_or) return sparse;
    if (reduction == Reduction::product)
        return mode_of(seed) == 0 && seed.turn == 0 ? edge : seed.own | (seed.turn > 1);
    const std::uint64_t low_half = two_to(width / 2) - 1;
    switch (mode_of(seed)) {
        case 0: return edge;
        case 1: return seed.own | top;
        case 2: return seed.own & ~top;
        case 3: return (scramble(seed.common) & ~low_half) | (seed.own & low_half);
        case 4: return seed.own % 7 - 3;
        case 5: return seed.turn == 0 ? seed.own | top : seed.own & ~top;
        default: return seed.own;
    }
}

bool boolean_operand(const OperandSeed& seed) {
    const std::uint64_t mode = mode_of(seed);
    if (mode >= 6) return seed.own % 2 == 0;
    return (mode % 2 == 0) != (mode >= 2 && seed.turn == 0);
}

double real_operand(Reduction reduction, const RealFormat& format, const OperandSeed& seed) {
    if (reduction == Reduction::sum) return term_of_sum(format, seed);
    return reduction == Reduction::product ? factor_of_product(format, seed) : candidate_for_extreme(format, seed);
}

std::complex<double> complex_operand(Reduction reduction, const RealFormat& format, const OperandSeed& seed) {
    const OperandSeed imaginary{scramble(seed.common), scramble(seed.own), seed.turn, seed.ranks};
    if (reduction == Reduction::sum) return {term_of_sum(format, seed), term_of_sum(format, imaginary)};
    if (seed.turn < 4)
        return {whole_below(15, seed.own) - 7, sign_from(seed.own) * (1 + whole_below(7, imaginary.own))};
    return sign_from(seed.own) * (seed.own % 2 == 0 ? std::complex<double>(1, 0) : std::complex<double>(0, 1));
}

double rounded_term(const RealFormat& format, const OperandSeed& seed) {
    const std::uint64_t half = two_to(format.digits - 1);
    const int exponent = static_cast<int>(scramble(seed.own) % 4) - format.digits;
    return seed.turn < most_terms ? std::ldexp(static_cast<double>(half + seed.own % half), exponent) : 0;
}

}  // namespace tenon::check
