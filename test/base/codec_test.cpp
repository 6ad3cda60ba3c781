#include <tenon/codec.hpp>

#include "test/support/expectations.hpp"
#include "test/support/property.hpp"

namespace tenon {
namespace {

using Nest = std::tuple<std::map<std::string, std::vector<std::pair<int, std::string>>>, std::vector<bool>,
                        std::array<std::string, 2>, std::unordered_set<long>, std::vector<double>>;

RC_GTEST_PROP(Codec, ReadsWhatItHasWrittenAndRefusesAnyLess, ()) {
    const auto nest = *rc::gen::scale(0.1, rc::gen::arbitrary<Nest>());
    const auto maybe = *rc::gen::arbitrary<bool>() ? std::optional(std::get<2>(nest)[0]) : std::nullopt;
    Writer writer;
    writer.write(maybe, nest);
    Reader whole(writer.bytes());
    using Both = std::pair<std::optional<std::string>, Nest>;
    const bool is_same = whole.read<Both>() == Both(maybe, nest);
    RC_ASSERT(is_same && whole.bytes_left() == 0U);
    Reader cut(writer.bytes().first(*rc::gen::inRange<std::size_t>(0, writer.bytes().size())));
    RC_ASSERT_THROWS_AS(std::ignore = cut.read<Both>(), UsageError);
}

TEST(Codec, AWildCountIsRefusedBeforeAnyMemoryIsTaken) {
    Writer writer;
    writer.write(std::uint64_t{1} << 61, 0);
    EXPECT_THROW(std::ignore = Reader(writer.bytes()).read<std::vector<long>>(), UsageError);
    EXPECT_THROW(std::ignore = Reader(writer.bytes()).read<std::vector<std::string>>(), UsageError);
    EXPECT_THROW(Reader(writer.bytes()).require_end(), UsageError);
}

}  // namespace
}  // namespace tenon
