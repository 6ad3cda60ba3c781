#include "tools/report/axis.hpp"
#include "tools/report/escape.hpp"

#include "test/support/property.hpp"

#include <algorithm>
#include <cmath>

namespace tenon::tools {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// A number with three random digits, from 10^`least` to 10^`most`.
double any_magnitude(int least, int most) {
    return *rc::gen::inRange(100, 1000) * std::pow(10, *rc::gen::inRange(least, most) - 2);
}

bool begins_with_1_2_or_5(double number) {
    const double digits = number / std::pow(10, std::floor(std::log10(number) + 1e-4));
    return std::ranges::any_of(std::array{1, 2, 5}, [&](int round) { return std::abs(digits - round) < 1e-4; });
}

TEST(Ticks, LinearOnesAreRoundAndExact) {
    EXPECT_THAT(linear_ticks(0, 97, 7), ElementsAre(0, 20, 40, 60, 80));
    EXPECT_THAT(linear_ticks(0.1, 0.7, 7), ElementsAre(0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7));
    EXPECT_THAT(linear_ticks(-1.2, 1.2, 5), ElementsAre(-1, -0.5, 0, 0.5, 1));
    EXPECT_THAT(linear_ticks(0.5, 2.5, 7, 1), ElementsAre(1, 2));
}

TEST(Ticks, LogarithmicOnesThinOutAsTheRangeGrows) {
    EXPECT_THAT(logarithmic_ticks(0.93, 1.12, 7), ElementsAre(0.95, 1, 1.05, 1.1));
    EXPECT_THAT(logarithmic_ticks(0.4, 30, 7), ElementsAre(0.5, 1, 2, 5, 10, 20));
    EXPECT_THAT(logarithmic_ticks(0.01, 3000, 7), ElementsAre(0.01, 0.1, 1, 10, 100, 1000));
    EXPECT_THAT(logarithmic_ticks(1e-7, 1e7, 7), ElementsAre(1e-6, 1e-4, 0.01, 1, 100, 1e4, 1e6));
}

TEST(Ticks, ARangeThatCannotBeDividedHasNone) {
    for (const auto& [low, high] : {std::pair(1.0, 1.0), {2, 1}, {1, 1 + 1e-15}, {1, HUGE_VAL}, {NAN, 1}, {1, NAN}}) {
        EXPECT_THAT(linear_ticks(low, high, 7), IsEmpty()) << low << ' ' << high;
        EXPECT_THAT(logarithmic_ticks(low, high, 7), IsEmpty()) << low << ' ' << high;
    }
    EXPECT_THAT(logarithmic_ticks(0, 1, 7), IsEmpty());
}

TEST(Ticks, LabelsHaveNoNoise) {
    EXPECT_EQ(tick_label(0.1 + 0.2), "0.3");
    EXPECT_EQ(tick_label(2'000'000), "2000000");
    EXPECT_EQ(tick_label(5e9), "5e+09");
    EXPECT_EQ(tick_label(1'000'000'002), "1000000002");
}

RC_GTEST_PROP(Ticks, LinearOnesAreMultiplesOfOneRoundStepWithLabelsThatDiffer, ()) {
    const double width = any_magnitude(-30, 30);
    const double low = width * *rc::gen::inRange(-1'000'000, 1'000'000) / 137;
    const std::vector<double> ticks = linear_ticks(low, low + width, 7);
    RC_ASSERT(ticks.size() >= 2U && ticks.size() <= 7U);
    const double step = ticks[1] - ticks[0];
    RC_ASSERT(begins_with_1_2_or_5(step));
    RC_ASSERT(std::abs(std::remainder(ticks[0] / step, 1)) < 1e-4);
    RC_ASSERT(ticks.front() > low - step / 1e6 && ticks.front() - step < low);
    RC_ASSERT(ticks.back() < low + width + step / 1e6 && ticks.back() + step > low + width);
    for (std::size_t index = 1; index < ticks.size(); ++index) {
        RC_ASSERT(std::abs(ticks[index] - ticks[index - 1] - step) < step / 1e6);
        RC_ASSERT(tick_label(ticks[index]) != tick_label(ticks[index - 1]));
    }
}

RC_GTEST_PROP(Ticks, LogarithmicOnesAreRoundAndRiseWithinTheRange, ()) {
    const double low = any_magnitude(-100, 100);
    const double high = low * any_magnitude(1, *rc::gen::element(2, 4, 100));
    const std::vector<double> ticks = logarithmic_ticks(low, high, 7);
    RC_ASSERT(ticks.size() >= 2U && ticks.size() <= 7U);
    RC_ASSERT(std::ranges::all_of(ticks, begins_with_1_2_or_5));
    RC_ASSERT(std::ranges::adjacent_find(ticks, std::greater_equal()) == ticks.end());
    RC_ASSERT(ticks.front() > low * 0.999'999 && ticks.back() < high * 1.000'001);
}

TEST(Axis, PositionsStayOnTheAxis) {
    const Axis upward = Axis::logarithmic({1, 100}, {200, 0});
    EXPECT_DOUBLE_EQ(upward.position(10), 100);
    EXPECT_EQ(upward.position(0), 200);
    EXPECT_EQ(upward.position(HUGE_VAL), 0);
    EXPECT_EQ(Axis::linear({3, 3}, {0, 10}).position(3), 5);
    EXPECT_DOUBLE_EQ(Axis::from_zero(87, {0, 100}).position(87), 87);
    EXPECT_EQ(Axis::from_zero(0, {0, 100}).position(0), 0);
}

TEST(Escaping, TextStaysText) {
    EXPECT_EQ(in_terminal("a\033[2J\n\xc2\x9b\xe2\x80\xae\xff\u00e9"),  // NOLINT(misc-misleading-bidirectional)
              "a\\x1b[2J\\x0a\\x9b\\u202e\ufffd\u00e9");
    EXPECT_EQ(in_html("<a b='\"&'>"), "&#60;a b=&#39;&#34;&#38;&#39;&#62;");
    EXPECT_EQ(in_csv("a-b"), "a-b");
    EXPECT_EQ(in_csv("=A(\"b\",1)"), "\"'=A(\"\"b\"\",1)\"");
    EXPECT_EQ(in_csv(" @a;+b"), "\" '@a;'+b\"");
    EXPECT_EQ(shortened("\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9", 5), "\u00e9\u00e9...");
    EXPECT_EQ(shortened("abcde", 5), "abcde");
}

}  // namespace
}  // namespace tenon::tools
