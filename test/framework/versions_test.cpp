// Tables of other versions than the host's, for every framework.
#include "framework/framework.hpp"
#include "test/support/expectations.hpp"

#include <cstring>

namespace tenon::framework {
namespace {

using test::says;
using test::thrown_by;

void never_called() { ADD_FAILURE() << "an entry was called"; }

class Versions : public testing::TestWithParam<const Framework*> {
protected:
    struct Theirs {
        tenon_table_header header;
        std::array<AnyFunction, 40> entries;
    };

    Versions() { theirs.entries.fill(never_called); }

    [[nodiscard]] static AnyFunction entry_in(const Table& table, const Entry& entry) {
        return table.as<Theirs>().entries.at(index_of(entry));
    }
    static std::size_t index_of(const Entry& entry) {
        return (entry.offset - sizeof(tenon_table_header)) / sizeof(AnyFunction);
    }
    [[nodiscard]] std::string own_version() const { return "1." + std::to_string(framework.header.minor); }
    std::string refusal() {
        return thrown_by<std::invalid_argument>([&] { const Table table(framework, theirs.header); });
    }

    const Framework& framework = *GetParam();
    Theirs theirs{framework.header, {}};
};
INSTANTIATE_TEST_SUITE_P(Frameworks, Versions, testing::ValuesIn(all_frameworks()),
                         [](const auto& one) { return one.param->name; });

TEST_P(Versions, TheLoaderKnowsEveryEntryOfTheTable) {
    for (std::size_t index = 0; const Entry& entry : framework.entries)
        EXPECT_EQ(index_of(entry), index++) << entry.name;
    EXPECT_EQ(framework.header.size, framework.entries.back().offset + sizeof(AnyFunction));
}

TEST_P(Versions, ALongerTableOfALaterMinorLoadsWhole) {
    theirs.header = {sizeof theirs, framework.header.major, 77};
    const Table table(framework, theirs.header);
    EXPECT_EQ(table.version(), "1.77");
    EXPECT_THAT(table.absent(), testing::IsEmpty());
    for (const Entry& entry : framework.entries) EXPECT_EQ(entry_in(table, entry), &never_called) << entry.name;
}

TEST_P(Versions, AShorterTableGetsDefaultsOrIsRefusedForWhatItLacks) {
    for (const Entry& first_missing : framework.entries) {
        theirs.header.size = static_cast<std::uint32_t>(first_missing.offset);
        if (first_missing.fallback == nullptr || first_missing.comes_with != nullptr) {
            EXPECT_THAT(refusal(), says(std::string("'") + first_missing.name + "'"));
            continue;
        }
        const Table table(framework, theirs.header);
        for (const Entry& entry : framework.entries)
            EXPECT_EQ(entry_in(table, entry), entry.offset < first_missing.offset ? &never_called : entry.fallback)
                << entry.name;
    }
}

TEST_P(Versions, ARequiredEntryThatIsMissingIsNamedWithBothVersions) {
    theirs.header.minor = 3;
    for (const Entry& entry : framework.entries) {
        if (entry.fallback != nullptr) continue;
        theirs.entries.fill(never_called);
        theirs.entries.at(index_of(entry)) = nullptr;
        EXPECT_THAT(refusal(), says(std::string("'") + entry.name + "'", "ABI 1.3", "ABI " + own_version()));
    }
}

TEST_P(Versions, AnotherMajorIsRefusedWithBothVersions) {
    theirs.header.minor = 0;
    for (const int major : {0, 2}) {
        theirs.header.major = static_cast<std::uint16_t>(major);
        EXPECT_THAT(refusal(), says(framework.name + (" ABI " + std::to_string(major) + ".0"), "has " + own_version()));
    }
}

}  // namespace
}  // namespace tenon::framework
