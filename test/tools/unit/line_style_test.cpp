#include "tools/run/line_style.hpp"

#include "test/support/property.hpp"

#include <array>

namespace tenon::tools {
namespace {

/// Decodes XML text as a parser would. It knows only the markup that `as_xml_text` may write, and fails on any other.
std::string parsed(std::string_view xml) {
    constexpr std::array<std::pair<std::string_view, char>, 4> entities = {
        {{"&amp;", '&'}, {"&lt;", '<'}, {"&gt;", '>'}, {"&#13;", '\r'}}};
    constexpr std::string_view byte = "<byte value=\"";
    std::string text;
    while (!xml.empty()) {
        const auto* const entity =
            std::ranges::find_if(entities, [&](const auto& one) { return xml.starts_with(one.first); });
        std::size_t length = 1;
        if (entity != entities.end()) {
            text += entity->second;
            length = entity->first.size();
        } else if (xml.starts_with(byte)) {
            text += static_cast<char>(std::stoi(std::string(xml.substr(byte.size(), 3))));
            length = xml.find("\"/>") + 3;
        } else {
            RC_ASSERT(xml[0] != '<' && xml[0] != '&' &&
                      (xml[0] < 0 || xml[0] >= ' ' || xml[0] == '\t' || xml[0] == '\n'));
            text += xml[0];
        }
        xml.remove_prefix(length);
    }
    return text;
}

RC_GTEST_PROP(LineStyle, AnyBytesComeBackFromXml, (const std::vector<char>& bytes)) {
    const std::string text(bytes.begin(), bytes.end());
    RC_ASSERT(parsed(as_xml_text(text)) == text);
}

TEST(LineStyle, OnlyTheCharactersThatXmlAllowsPassAsTheyAre) {
    for (const char* good : {"\t", "é", "€", "\xef\xbf\xbd", "😀", "\xf4\x8f\xbf\xbf"})
        EXPECT_EQ(as_xml_text(good), good);
    for (const char* bad : {"\x01", "\x80", "\xc0\xaf", "\xe2\x82", "\xed\xa0\x80", "\xef\xbf\xbe", "\xf4\x90\x80\x80"})
        EXPECT_THAT(as_xml_text(bad), testing::MatchesRegex("(<byte value=\"[0-9]+\"/>)+"));
}

TEST(LineStyle, ALineThatContinuesGetsNoSecondTag) {
    const std::chrono::system_clock::time_point time(std::chrono::milliseconds(86'400'007));
    EXPECT_EQ((LineStyle{.tags = true, .timestamps = true}.format("a\nb", {3, Channel::errors}, true, time)),
              "a\n1970-01-02T00:00:00.007Z [3]<stderr>: b");
    EXPECT_EQ(LineStyle{.xml = true}.format("a\nb", {-1, Channel::diagnostics}, false, time),
              "<diagnostic>a</diagnostic>\n<diagnostic unfinished=\"true\">b</diagnostic>\n");
}

}  // namespace
}  // namespace tenon::tools
