#include "mca_params/values.hpp"

#include "test/support/property.hpp"

namespace tenon::params {
namespace {

using namespace std::chrono_literals;

TEST(Values, BooleansHaveManySpellingsInAnyCase) {
    for (const char* yes :
         {"1", "true", "yes", "on", "enabled", "t", "y", "TRUE", "Yes", "oN", "Enabled", "T", " Y "}) {
        EXPECT_EQ(parse_boolean(yes), true) << yes;
    }
    for (const char* no :
         {"0", "false", "no", "off", "disabled", "f", "n", "FALSE", "No", "OFF", "Disabled", "F", "N"}) {
        EXPECT_EQ(parse_boolean(no), false) << no;
    }
    for (const char* neither : {"", "2", "tru", "yess", "on off"})
        EXPECT_EQ(parse_boolean(neither), std::nullopt) << neither;
}

TEST(Values, SizesArePowersOf1024) {
    for (const char* size : {"65536", "64k", "64K", "64KB", "64kb", "64KiB", "64 K", "65536B", "0.0625M"}) {
        EXPECT_EQ(parse_size(size), 65536) << size;
    }
    EXPECT_EQ(parse_size("1.5M"), 1536 * 1024);
    EXPECT_EQ(parse_size("1T"), std::int64_t{1} << 40);
    EXPECT_EQ(parse_size("0"), 0);
    EXPECT_EQ(parse_size("9223372036854775807"), INT64_MAX);
}

TEST(Values, ASizeIsNeverZeroOrAPrefixOfWhatWasWritten) {
    for (const char* wrong : {"", "K", ".", "12abc", "64Kx", "1,5M", "1.2.3K", "-1", "1e3", "0x10", "1.5", "0.0001K",
                              "4 4", "8192P", "9223372036854775808", "99999999999999999999999"}) {
        EXPECT_EQ(parse_size(wrong), std::nullopt) << wrong;
    }
}

TEST(Values, DurationsHaveAUnitOrAreSeconds) {
    EXPECT_EQ(parse_duration("500ms"), 500ms);
    EXPECT_EQ(parse_duration("30s"), 30s);
    EXPECT_EQ(parse_duration("2m"), 2min);
    EXPECT_EQ(parse_duration("30"), 30s);
    EXPECT_EQ(parse_duration("0.1"), 100ms);
    EXPECT_EQ(parse_duration("1.5 h"), 90min);
    for (const char* wrong : {"", "s", "30x", "1m30s", "-1s", "0.1ns", "9999999999h", "1,5s"}) {
        EXPECT_EQ(parse_duration(wrong), std::nullopt) << wrong;
    }
}

TEST(Values, NumbersAreReadWholeOrNotAtAll) {
    EXPECT_EQ(parse_integer(" +42 "), 42);
    EXPECT_EQ(parse_integer("-7"), -7);
    EXPECT_EQ(parse_integer("010"), 10);
    EXPECT_EQ(parse_integer("0x1F"), 31);
    for (const char* wrong : {"", "4x", "4.0", "1 000", "+-1", "0x", "0x-1", "9223372036854775808"}) {
        EXPECT_EQ(parse_integer(wrong), std::nullopt) << wrong;
    }
    EXPECT_EQ(parse_real("2.5e-1"), 0.25);
    for (const char* wrong : {"", "0,25", "nan", "inf", "1e999", "1.0f"})
        EXPECT_EQ(parse_real(wrong), std::nullopt) << wrong;
}

TEST(Values, OnlyALeadingTildeIsHome) {
    EXPECT_EQ(expand_home("~/a", "/h"), "/h/a");
    EXPECT_EQ(expand_home("~", "/h"), "/h");
    EXPECT_EQ(expand_home("a/~/b~", "/h"), "a/~/b~");
    EXPECT_EQ(expand_home("~/a", ""), std::nullopt);
}

RC_GTEST_PROP(Values, APrintedDurationReadsBackTheSame, (std::uint32_t count)) {
    const std::chrono::nanoseconds duration(std::int64_t{count} * *rc::gen::element(1, 1000, 1'000'000, 1'000'000'000));
    RC_ASSERT(parse_duration(format_duration(duration)).value_or(-1ns).count() == duration.count());
}

}  // namespace
}  // namespace tenon::params
