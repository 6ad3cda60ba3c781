#include "utils/text.hpp"
#include "utils/spelling.hpp"

#include "test/support/property.hpp"
#include "utils/string_list.hpp"

namespace tenon::utils {
namespace {

TEST(Text, SplitTrimsPiecesAndDropsEmptyOnes) {
    EXPECT_THAT(split(" a ,, b c,", ','), testing::ElementsAre("a", "b c"));
}

TEST(Text, NearestFindsSlipsOfTheKeysAndNothingElse) {
    const std::vector<std::string> names = {"barrier", "transport", "shm"};
    EXPECT_EQ(nearest("barier", names), "barrier");
    EXPECT_EQ(nearest("BARRIER", names), "barrier");
    EXPECT_EQ(nearest("smh", names), "shm");
    EXPECT_EQ(nearest("ucx", names), std::nullopt);
    EXPECT_EQ(nearest(std::string(100'000, 'a'), names), std::nullopt);
}

TEST(Text, QuoteKeepsAMessageOnOneShortLine) {
    EXPECT_EQ(quote("a\nb\x1b"), "'a\\x0ab\\x1b'");
    EXPECT_LT(quote(std::string(10'000, 'x')).size(), 400U);
}

TEST(Text, SizesReadAsPeopleSayThem) {
    EXPECT_EQ(describe_size(512), "512 bytes");
    EXPECT_EQ(describe_size(65536), "64 KiB");
    EXPECT_EQ(describe_size(std::uint64_t{3} << 29), "1.5 GiB");
    EXPECT_EQ(describe_size(~std::uint64_t{0}), "16 EiB");
}

RC_GTEST_PROP(StringList, AnyStringsSurvivePacking, (const StringList& strings)) {
    RC_ASSERT(unpack(pack(strings)) == strings);
}

TEST(StringList, DamageIsRefused) {
    for (const char* damaged : {"3:ab", "x", "2", "-1:a", "99999999999999999999:a"}) {
        EXPECT_THROW(unpack(damaged), std::invalid_argument) << damaged;
    }
}

}  // namespace
}  // namespace tenon::utils
