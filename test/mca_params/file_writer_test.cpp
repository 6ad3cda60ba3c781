#include "mca_params/file_writer.hpp"

#include "mca_params/file_parser.hpp"
#include "test/support/expectations.hpp"
#include "test/support/property.hpp"

#include <tenon/error.hpp>

namespace tenon::params {
namespace {

TEST(FileWriter, ItQuotesOnlyWhatNeedsItAndRefusesWhatNoFileHolds) {
    EXPECT_EQ(setting_line("a", "x: y; z"), "a = x: y; z\n");
    EXPECT_EQ(setting_line("a", ""), "a =\n");
    EXPECT_EQ(setting_line("a", "x # y"), "a = \"x # y\"\n");
    EXPECT_EQ(setting_line("a", "\"x\" "), "a = '\"x\" '\n");
    EXPECT_THAT(test::thrown_by<SettingError>([] { setting_line("a", "x\nb = 1"); }), test::says("cannot hold"));
}

RC_GTEST_PROP(FileWriter, NoTextEscapesItsCommentOrItsValue, ()) {
    const auto text = [] {
        return *rc::gen::container<std::string>(rc::gen::elementOf(std::string("ab =#/*'\"\\;\n\r\t-x")));
    };
    const std::string value = text();
    std::string file = comment_line(text());
    try {
        file += setting_line("name", value) + comment_line(text());
    } catch (const SettingError&) {
        RC_ASSERT(value.find_first_of("\n\r") != std::string::npos);
        return;
    }
    const Settings read = parse_file(file, Source::tune_file, "f");
    RC_ASSERT((read.problems.empty() && read.forwards.empty() && read.values.size() == 1));
    RC_ASSERT(read.values[0].value == value);
}

}  // namespace
}  // namespace tenon::params
