#include "base/collectives/vector_loops.hpp"

#include <gtest/gtest.h>

#include <array>
#include <random>
#include <vector>

namespace tenon::base {
namespace {

/// Bit for bit, at any alignment and length, and with the result in either operand's place.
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
    expect_for_integers_and<float, double, std::complex<float>, std::complex<double>>(sum);
    expect_for_integers_and<float, double>(product);
    expect_for_integers_and<float, double>(min);
    expect_for_integers_and<float, double>(max);
    expect_for_integers_and(bit_and);
    expect_for_integers_and(bit_or);
    expect_for_integers_and(bit_xor);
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
