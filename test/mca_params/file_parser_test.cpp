#include "mca_params/file_parser.hpp"

#include "mca_params/text_file.hpp"
#include "test/support/expectations.hpp"
#include "test/support/property.hpp"
#include "test/support/scratch.hpp"

#include <tenon/error.hpp>

#include <sys/stat.h>

namespace tenon::params {
namespace {

using test::says;
using test::thrown_by;
using testing::ElementsAre;

Settings parse(std::string_view text) { return parse_file(text, Source::site_file, "site.conf"); }

/// Parses the text, and summarises the result in one line.
std::string reading(std::string_view text) {
    const Settings settings = parse(text);
    std::string all;
    for (const Setting& setting : settings.values) all += "[" + setting.name + "|" + setting.value + "]";
    for (const Forward& forward : settings.forwards)
        all += "{" + forward.name + (forward.value ? "|" + *forward.value : "") + "}";
    return all + std::string(settings.problems.size(), '?');
}

std::string utf16(std::string_view ascii, bool big_endian) {
    std::string bytes = big_endian ? "\xFE\xFF" : "\xFF\xFE";
    for (const char letter : ascii) bytes += big_endian ? std::string{'\0', letter} : std::string{letter, '\0'};
    return bytes;
}

TEST(FileParser, EveryFormOfAnAssignmentReadsAlike) {
    for (const char* text : {"a = b\n", "a=b", "  a\t\t=   b \t \n", "\n\n a = b\n\n", "a = \"b\"", "a='b'",
                             "TENON_MCA_a=b", "export TENON_MCA_a=b", "export\tTENON_MCA_a=\"b\"", "--mca a b",
                             "-mca a \"b\"", "--mca a b \\", "a = \u201Cb\u201D", "a\u00A0=\u00A0b"}) {
        EXPECT_EQ(reading(text), "[a|b]") << text;
    }
}

TEST(FileParser, ThePrefixAloneIsANameThatCanBeReported) { EXPECT_EQ(reading("TENON_MCA_=b"), "[TENON_MCA_|b]"); }

TEST(FileParser, CommentsAreIgnored) {
    for (const char* text :
         {"# c = d\na = b", "// c = d\na = b", "/* c = d */\na = b", "/* c\nd = e\n*/ a = b", "a = b # c", "a = b // c",
          "a = b /* c */", "a /* c */ = /* d */ b", "a = 'b'# it's", "a = b\t# \"open", "--mca a b # --mca c d"}) {
        EXPECT_EQ(reading(text), "[a|b]") << text;
    }
}

TEST(FileParser, CommentMarksInsideAWordOrQuotesAreText) {
    EXPECT_EQ(reading("a = b#c"), "[a|b#c]");
    EXPECT_EQ(reading("a=#c"), "[a|#c]");
    EXPECT_EQ(reading("a = tcp://host/*/x"), "[a|tcp://host/*/x]");
    EXPECT_EQ(reading("a = \"b # c // d /* e\""), "[a|b # c // d /* e]");
    EXPECT_EQ(reading("a = it's so # c"), "[a|it's so]");
}

TEST(FileParser, ValuesAreKeptWhole) {
    for (const std::string value : {"^a,b", "tcp;ofi_rxm", "a=b:c", "10.0.0.0/8,eth0", "~/x", "b  c", "-1", "C:\\x",
                                    "//host/x", "b c=d;", "allreduce bytes<=4K: doubling; allreduce nodes>1: ring"}) {
        EXPECT_EQ(reading("a = " + value), "[a|" + value + "]");
        EXPECT_EQ(reading("--mca a ' " + value + " '"), "[a| " + value + " ]");
    }
}

TEST(FileParser, AValueMayBeEmpty) {
    for (const char* text : {"a =", "a=\n", "a = # none", "a = \"\"", "--mca a ''"})
        EXPECT_EQ(reading(text), "[a|]") << text;
    EXPECT_EQ(reading("a =\nb = c"), "[a|][b|c]");
}

TEST(FileParser, ALineMayHoldSeveralOptionsOrExports) {
    EXPECT_EQ(reading("--mca a b -mca c \"d e\" -x F --mca g h"), "[a|b][c|d e][g|h]{F}");
    EXPECT_EQ(reading("-x A -x B=2 -x C = 3 -x D='4 5' -x E= -x F =6"), "{A}{B|2}{C|3}{D|4 5}{E|}{F|6}");
    EXPECT_EQ(reading("export TENON_MCA_a=b TENON_MCA_c='d' TENON_MCA_e= TENON_MCA_f=g"), "[a|b][c|d][e|][f|g]");
    EXPECT_EQ(reading("export TENON_MCA_a=b;c D=e; export TENON_MCA_f='g';"), "[a|b;c][D|e][f|g]");
    EXPECT_EQ(reading("-x TENON_MCA_a=b -x TENON_MCA_c"), "[a|b]{TENON_MCA_c}");
}

TEST(FileParser, AFileAsWindowsAndOldEditorsSaveItReadsAsTheCleanOne) {
    const std::string expected = reading("a = b\n# c\nd = 'e f'\n");
    EXPECT_EQ(reading("a = b\r\n# c\r\nd = 'e f'\r\n"), expected);
    EXPECT_EQ(reading("\uFEFFa = b \r\n\r\n# c\r\nd = 'e f'"), expected);
    EXPECT_EQ(reading("a = b\r# c\rd = 'e f'\r\x1A"), expected);
    EXPECT_EQ(reading("a = b\n# caf\xE9\n\uFEFFd = 'e f'\n"), expected);
    EXPECT_EQ(reading(utf16("a = b\r\n# c\r\nd = 'e f'\r\n", false)), expected);
    EXPECT_EQ(reading(utf16("a = b\r\n# c\r\nd = 'e f'\r\n", true)), expected);
}

TEST(FileParser, EachSettingKnowsItsLine) {
    const Settings settings = parse("\r\na = b\r\n/* two\r\nlines */\r\n--mca c d\r\n");
    ASSERT_EQ(settings.values.size(), 2U);
    EXPECT_EQ(settings.values[0].origin.where, "site.conf:2");
    EXPECT_EQ(settings.values[1].origin.where, "site.conf:5");
}

TEST(FileParser, AnUnreadableLineIsNamedAndTheRestIsRead) {
    EXPECT_THAT(parse("a = b\nbarrier central\n").problems, ElementsAre(says("'barrier central'", "site.conf:2")));
    for (const std::string line : {"[section]", "= b", "--mca x", "--mca x -x A", "-x", "x: y", "export",
                                   "--mca size 64 K", "-x A --mca x y, z"}) {
        EXPECT_EQ(reading(line + "\na = b"), "[a|b]?") << line;
    }
}

TEST(FileParser, WhatHidesItsMeaningIsAnError) {
    EXPECT_THAT(thrown_by<SettingError>([] { parse("a = b\nc = \"d\ne = f\""); }), says("quote", "site.conf:2"));
    EXPECT_THAT(thrown_by<SettingError>([] { parse("a = \"b\",c"); }), says("closing quote", "site.conf:1"));
    EXPECT_THAT(thrown_by<SettingError>([] { parse("\n/* a = b"); }), says("never closed", "site.conf:2"));
    EXPECT_THAT(thrown_by<SettingError>([] { parse(std::string_view("a\0=\0b", 5)); }), says("site.conf", "not text"));
    EXPECT_THAT(thrown_by<SettingError>([] { parse("\xFF\xFEx"); }), says("site.conf", "UTF-16"));
}

TEST(TextFile, TheLimitIsOneMebibyte) {
    const test::Scratch scratch;
    EXPECT_EQ(read_file(scratch.write("fits", std::string(largest_file, '#'))).size(), largest_file);
    const std::string huge = scratch.write("huge", "");
    for (const std::size_t size : {largest_file + 1, std::size_t{1} << 40}) {
        std::filesystem::resize_file(huge, size);
        EXPECT_THAT(thrown_by<SettingError>([&] { read_file(huge); }), says(huge, "1 MiB"));
    }
}

TEST(TextFile, WhatIsNoRegularFileIsRefusedWithoutWaiting) {
    const test::Scratch scratch;
    ASSERT_EQ(::mkfifo((scratch / "pipe").c_str(), 0600), 0);
    EXPECT_THAT(thrown_by<SettingError>([&] { read_file(scratch / "pipe"); }), says("not a regular file"));
    EXPECT_THAT(thrown_by<SettingError>([&] { read_file(scratch.path()); }), says("directory"));
    EXPECT_EQ(read_file("/dev/null"), "");
}

RC_GTEST_PROP(FileParser, DecorationNeverChangesWhatIsRead, ()) {
    using rc::gen::element;
    std::string text = *element<std::string>("", "\uFEFF");
    std::string expected;
    for (int count = *rc::gen::inRange(0, 8); count > 0; --count) {
        const auto value =
            "v" + *rc::gen::container<std::string>(rc::gen::elementOf(std::string("ab^,:;=/#*~'\\"))) + "z";
        const auto gap = [] { return *element<std::string>("", " ", "\t", "   "); };
        const auto quote = *element<std::string>("", "\"");
        const std::string name = "n" + std::to_string(count);
        text += gap();
        text +=
            *element<std::string>(name + gap() + "=" + gap(), "export TENON_MCA_" + name + "=", "--mca " + name + " ");
        text.append(quote).append(value).append(quote);
        text += *element<std::string>("", " ", " # x", "\t// 'x", " /* x */");
        text += *element<std::string>("\n", "\r\n", "\n\n", "\r\n# x\r\n");
        expected.append("[").append(name).append("|").append(value).append("]");
    }
    RC_ASSERT(reading(text) == expected);
}

RC_GTEST_PROP(FileParser, AnyTextIsReadOrRefusedWithItsFileNamed, ()) {
    const auto piece = rc::gen::element<std::string>("a", "=", " ", "\n", "\"", "'", "#", "/*", "*/", "-x ", "--mca ",
                                                     "\\", "export ", "TENON_MCA_", "\xFF");
    std::string text;
    for (const std::string& next : *rc::gen::container<std::vector<std::string>>(piece)) text += next;
    try {
        for (const Setting& setting : parse(text).values) RC_ASSERT(setting.value.find('\n') == std::string::npos);
    } catch (const SettingError& error) {
        RC_ASSERT(std::string_view(error.what()).find("site.conf") != std::string_view::npos);
    }
}

}  // namespace
}  // namespace tenon::params
