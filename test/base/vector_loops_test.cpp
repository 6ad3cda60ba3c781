#include "base/coll/vector_loops.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>
#include <span>
#include <vector>

namespace tenon::base {
namespace {

/// Expects the vector loops to match the plain loop bit for bit: at any alignment and length, and also in place on
/// either operand.
void expect_as_plain_loop(const detail::Reducer& plain, void* operation, detail::ElementType element) {
    std::mt19937 random(element.size);
    constexpr std::size_t span = 4096;
    std::vector<unsigned char> start(3 * span);
    for (unsigned char& byte : start) byte = static_cast<unsigned char>(random() & 0xbf);  // so no number is a NaN

    for (auto set = InstructionSet::baseline; set <= best_instruction_set();
         set = static_cast<InstructionSet>(static_cast<int>(set) + 1)) {
        const VectorLoop loop = vector_loop_for(set, plain.reduction, element);
        ASSERT_NE(loop, nullptr);
        for (std::size_t trial = 0; trial < 60; ++trial) {
            const std::size_t left = random() % 16 * element.size;
            const std::size_t right = span + random() % 16 * element.size;
            const std::size_t result = std::array{left, right, 2 * span}[trial % 3];
            const std::size_t size = random() % 200 * element.size;
            std::vector<unsigned char> expected = start;
            std::vector<unsigned char> actual = start;
            plain.combine(operation, &expected[result], &expected[left], &expected[right], size);
            loop(&actual[result], &actual[left], &actual[right], size);
            ASSERT_TRUE(actual == expected)
                << "reduction " << static_cast<int>(plain.reduction) << " of kind " << element.kind << " and size "
                << element.size << ", instruction set " << static_cast<int>(set);
        }
    }
}

template <class... Types, class Operation>
void expect_for(Operation operation) {
    (expect_as_plain_loop(detail::reducer_of<Types, Operation>, &operation, detail::ElementType::of<Types>()), ...);
}

template <class... Others, class Operation>
void expect_for_integers_and(const Operation& operation) {
    expect_for<signed char, unsigned char, short, unsigned short, int, unsigned, long, unsigned long long, Others...>(
        operation);
}

TEST(VectorLoops, EachInstructionSetGivesTheBitsOfThePlainLoop) {
    expect_for_integers_and<float, double, std::complex<float>, std::complex<double>, Float16, BFloat16>(sum);
    expect_for_integers_and<float, double, Float16, BFloat16>(product);
    expect_for_integers_and<float, double, Float16, BFloat16>(min);
    expect_for_integers_and<float, double, Float16, BFloat16>(max);
    expect_for_integers_and(bit_and);
    expect_for_integers_and(bit_or);
    expect_for_integers_and(bit_xor);
}

/// Returns edge cases in rising order, followed by NaNs of both signs and one with a payload.
template <class T>
std::vector<T> special_values() {
    using Limits = std::numeric_limits<T>;
    return {-Limits::infinity(),
            Limits::lowest(),
            -1 - Limits::epsilon(),
            -1,
            -Limits::denorm_min(),
            T{-0.0},
            0,
            Limits::denorm_min(),
            1,
            1 + Limits::epsilon(),
            Limits::max(),
            Limits::infinity(),
            Limits::quiet_NaN(),
            -Limits::quiet_NaN(),
            static_cast<T>(std::nanf("77"))};
}

/// Returns the bytes of `value`, without the padding of x86's long double.
template <class T>
std::span<const std::byte> bytes_of(const T& value) {
    return std::as_bytes(std::span(&value, 1)).first(std::min<std::size_t>(sizeof(T), 10));
}

template <class T, class Operation>
void expect_ieee_extremes(Operation operation) {
    const std::vector<T> values = special_values<T>();
    std::vector<T> left;
    std::vector<T> right;
    std::vector<T> expected;
    for (std::size_t i = 0; i < values.size(); ++i) {
        for (std::size_t j = 0; j < values.size(); ++j) {
            left.push_back(values[i]);
            right.push_back(values[j]);
            expected.push_back(std::isunordered(values[i], values[j]) ? std::numeric_limits<T>::quiet_NaN()
                                                                      : values[operation(i, j)]);
            const T plain = operation(values[i], values[j]);
            EXPECT_TRUE(std::ranges::equal(bytes_of(plain), bytes_of(expected.back())))
                << values[i] << " and " << values[j] << " give " << plain;
        }
    }
    for (auto set = InstructionSet::baseline; sizeof(T) <= 8 && set <= best_instruction_set();
         set = static_cast<InstructionSet>(static_cast<int>(set) + 1)) {
        std::vector<T> actual(expected.size());
        vector_loop_for(set, detail::reduction_of<T, Operation>, detail::ElementType::of<T>())(
            actual.data(), left.data(), right.data(), actual.size() * sizeof(T));
        EXPECT_TRUE(std::ranges::equal(std::as_bytes(std::span(actual)), std::as_bytes(std::span(expected))))
            << static_cast<int>(set);
    }
}

TEST(VectorLoops, MinAndMaxGiveOneNanForAnyAndOrderTheZeros) {
    static_assert(min(1.0, 2.0) == 1 && max(-1.0F, -2.0F) == -1 && max(1.0L, 2.0L) == 2);
    expect_ieee_extremes<float>(min);
    expect_ieee_extremes<float>(max);
    expect_ieee_extremes<double>(min);
    expect_ieee_extremes<double>(max);
    expect_ieee_extremes<long double>(min);
    expect_ieee_extremes<long double>(max);
}

TEST(VectorLoops, TypesThatOnlyLookAlikeHaveNone) {
    using detail::ElementType;
    using detail::Reduction;
    EXPECT_EQ(vector_loop_for(InstructionSet::baseline, Reduction::sum, ElementType::of<bool>()), nullptr);
    EXPECT_EQ(vector_loop_for(InstructionSet::baseline, Reduction::product, ElementType::of<std::complex<float>>()),
              nullptr);
    EXPECT_EQ(vector_loop_for(InstructionSet::baseline, Reduction::sum, ElementType::of<std::array<float, 2>>()),
              nullptr);
    EXPECT_EQ(vector_loop_for(InstructionSet::baseline, Reduction::own, ElementType::of<int>()), nullptr);
}

}  // namespace
}  // namespace tenon::base
