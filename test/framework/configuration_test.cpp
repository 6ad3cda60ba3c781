#include "framework/configuration.hpp"

#include "framework/barrier/barrier.hpp"
#include "framework/selection.hpp"
#include "test/support/configure.hpp"
#include "test/support/expectations.hpp"
#include "test/support/scratch.hpp"

#include <tenon/error.hpp>

namespace tenon::framework {
namespace {

namespace built = test::built;
using test::configure;
using test::inputs_of;
using test::says;
using test::thrown_by;
using test::Values;
using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

std::string error_of(const Values& values) {
    return thrown_by<SettingError>([&] { configure(values); });
}

std::string reason_against(const Configuration& configuration, const std::string& name) {
    const auto& rejections = configuration.catalog().rejections();
    const auto found = std::ranges::find(rejections, name, &Rejection::name);
    return found == rejections.end() ? "(it was not rejected)" : found->reason;
}

TEST(Loader, EachBrokenModuleIsSkippedWithItsTrueReason) {
    const Configuration configuration = configure({{"mca_component_path", built::broken_modules}});
    EXPECT_THAT(reason_against(configuration, "old_major"), says("barrier ABI 0.0", "has 1.0"));
    EXPECT_THAT(reason_against(configuration, "new_descriptor"), says("component ABI 2.0", "has 1.0"));
    EXPECT_THAT(reason_against(configuration, "no_test"), says("lacks the entry 'test'"));
    EXPECT_THAT(reason_against(configuration, "no_entry"), says("tenon_component_entry"));
    EXPECT_THAT(reason_against(configuration, "lost_function"), says("undefined symbol: vendor_library_call"));
    EXPECT_THAT(reason_against(configuration, "lost_data"), says("undefined symbol: vendor_library_datum"));
    EXPECT_THAT(reason_against(configuration, "misnamed"), says("'other'"));
    EXPECT_THAT(reason_against(configuration, "unwilling"), says("the licence has run out"));
    EXPECT_THAT(reason_against(configuration, "bad_default"), says("barrier_bad_default_depth", "integer"));
    EXPECT_THAT(configuration.catalog().names(barrier_framework()), testing::Not(Contains("old_major")));
    EXPECT_THAT(configuration.catalog().names(barrier_framework()), Contains("central"));
}

TEST(Loader, AModuleCutOffAnywhereIsTruncatedAndHidesNothing) {
    const std::string whole = test::read(built::components + "/tenon_barrier_central.so");
    for (const std::size_t size :
         {std::size_t{0}, std::size_t{3}, std::size_t{100}, std::size_t{5000}, whole.size() - 1}) {
        const test::Scratch folder;
        folder.write("tenon_barrier_central.so", whole.substr(0, size));
        const Configuration configuration = configure({{"mca_component_path", folder.path()}, {"barrier", "central"}});
        EXPECT_THAT(reason_against(configuration, "central"), says("truncated")) << size;
        EXPECT_EQ(configuration.catalog().find(barrier_framework(), "central")->file().parent_path(),
                  built::components);
    }
}

TEST(Loader, WhatIsNoModuleIsNamedForWhatItIs) {
    const test::Scratch folder;
    folder.write("tenon_barrier_text.so", std::string(200, 'x'));
    folder.write("tenon_warp_drive.so", "");
    folder.folder("tenon_barrier_folder.so");
    std::filesystem::create_symlink("nowhere", folder / "tenon_barrier_link.so");
    const Configuration configuration = configure({{"mca_component_path", folder.path() + ":" + (folder / "missing")}});
    EXPECT_THAT(reason_against(configuration, "text"), says("not a shared library"));
    EXPECT_THAT(reason_against(configuration, "drive"), says("no framework 'warp'"));
    EXPECT_THAT(reason_against(configuration, "folder"), says("not a regular file"));
    EXPECT_THAT(reason_against(configuration, "link"), says("No such file"));
    EXPECT_THAT(configuration.warnings(), Contains(says("cannot look for components", "missing")));
}

TEST(Loader, OfTwoUsableModulesTheEarlierFolderWins) {
    const test::Scratch folder;
    const std::string copy =
        folder.write("tenon_barrier_central.so", test::read(built::components + "/tenon_barrier_central.so"));
    const Configuration configuration = configure({{"mca_component_path", folder.path() + ":" + folder.path()}});
    EXPECT_EQ(configuration.catalog().find(barrier_framework(), "central")->file(), copy);
    EXPECT_THAT(configuration.catalog().rejections(),
                ElementsAre(testing::Field(&Rejection::reason, says("hidden by", copy))));
    EXPECT_THAT(configuration.warnings(), IsEmpty());
}

TEST(Loader, WhatAnyUserMayReplaceIsNotLoadedAndHidesNothing) {
    namespace fs = std::filesystem;
    const std::string module = test::read(built::components + "/tenon_barrier_central.so");
    const test::Scratch root;
    const std::string file = root.write("real/tenon_barrier_central.so", module);
    fs::create_symlink(file, root.folder("links") + "/tenon_barrier_central.so");
    for (const auto& [searched, open] : {std::pair("real", file),
                                         {"real", root / "real"},
                                         {"links", file},
                                         {"links", root / "real"},
                                         {"links", root / "links"}}) {
        fs::permissions(open, fs::perms::others_write | fs::perms::sticky_bit, fs::perm_options::add);
        const Configuration configuration = configure({{"mca_component_path", root / searched}});
        EXPECT_THAT(configuration.warnings(), ElementsAre(says("skipping", "any user may write to " + open + ".")));
        EXPECT_EQ(configuration.catalog().find(barrier_framework(), "central")->file().parent_path(),
                  built::components);
        fs::permissions(open, fs::perms::others_write, fs::perm_options::remove);
    }
    fs::permissions(root.path(), fs::perms::others_write, fs::perm_options::add);
    EXPECT_THAT(configure({{"mca_component_path", root / "links"}}).warnings(), IsEmpty());
}

TEST(Loader, ASitesFolderHoldsTwoMajorsAndAUsersPathDoesNotReplaceIt) {
    const test::Scratch site;
    const test::Scratch own;
    site.write("abi0/tenon_barrier_vendor.so", test::read(built::broken_modules + "/tenon_barrier_vendor_of_old.so"));
    const Values values = {{"mca_site_component_path", site.path()}, {"mca_component_path", own.path()}};
    EXPECT_THAT(configure(values).warnings(), ElementsAre(says("abi0/tenon_barrier_vendor.so", "ABI 0.0")));

    const std::string module = test::read(built::modules + "/tenon_barrier_vendor.so");
    const std::string of_today = site.write("abi1/tenon_barrier_vendor.so", module);
    EXPECT_THAT(configure(values).warnings(), IsEmpty());
    EXPECT_EQ(configure(values).catalog().find(barrier_framework(), "vendor")->file(), of_today);

    const std::string users = own.write("tenon_barrier_vendor.so", module);
    EXPECT_EQ(configure(values).catalog().find(barrier_framework(), "vendor")->file(), users);
}

TEST(Loader, ShorterAndLongerTablesLoadAndAbsentEntriesGetDefaults) {
    const Configuration configuration = configure({{"mca_component_path", built::modules}});
    const Table& older = configuration.catalog().find(barrier_framework(), "older")->table();
    EXPECT_THAT(older.absent(), ElementsAre("cancel", "wait", "round"));
    EXPECT_EQ(older.as<tenon_barrier_table>().wait(nullptr), TENON_PENDING);
    const Table& newer = configuration.catalog().find(barrier_framework(), "newer")->table();
    EXPECT_EQ(newer.version(), "1.9");
    EXPECT_THAT(newer.present(), ElementsAre("cancel", "wait"));
}

TEST(Configuration, AMisspeltNameGetsAWarningWithItsOriginAndTheNearestName) {
    EXPECT_THAT(configure({{"barier", "central"}}).warnings(),
                ElementsAre("unknown parameter 'barier' (site.conf:4). Did you mean 'barrier'?"));
    for (const char* name : {"barrier_disemination_radix", "barrier_dissemination_radx", "barrier_dissemination_rad"}) {
        EXPECT_THAT(configure({{name, "2"}}).warnings(), ElementsAre(says(name, "'barrier_dissemination_radix'")));
    }
    EXPECT_THAT(error_of({{"barier", "central"}, {"mca_strict", "on"}}), says("'barier'", "'barrier'", "mca_strict"));
}

TEST(Configuration, ASettingForAComponentThatIsNotInstalledIsInactiveAndNotUnknown) {
    const Configuration configuration = configure(
        {{"transport_card_tls", "rc"}, {"mca_optional_components", "transport_card"}, {"mca_strict", "true"}});
    EXPECT_EQ(configure({}).parameters()["mca_optional_components"].text, "transport_ofi,transport_ucx");
    EXPECT_THAT(configuration.warnings(), IsEmpty());
    EXPECT_THAT(configuration.unknown(), IsEmpty());
    EXPECT_THAT(configuration.inactive(), ElementsAre(testing::Field(&params::Setting::name, "transport_card_tls")));
}

TEST(Configuration, OnlyAComponentThatIsKnownOfCanHaveInactiveSettings) {
    for (const char* name :
         {"scheduler_num_workers", "transport_ring_size", "barrier_acme_groups", "barrier_central_x"}) {
        EXPECT_THAT(configure({{name, "1"}}).warnings(), ElementsAre(says("unknown parameter", name)));
    }
    EXPECT_THAT(configure({{"barrier_acme_groups", "1"}, {"mca_optional_components", "barrier_acme"}}).warnings(),
                IsEmpty());
    EXPECT_THAT(configure({{"barrier_old_major_depth", "1"}, {"mca_component_path", built::broken_modules}}).unknown(),
                IsEmpty());
}

TEST(Configuration, StrictnessCoversListsAndFoldersButNotOptionalComponents) {
    EXPECT_THAT(error_of({{"barrier", "^centrl"}, {"mca_strict", "1"}}), says("'centrl'", "mca_strict"));
    EXPECT_THAT(error_of({{"mca_component_path", "/no/such/folder"}, {"mca_strict", "1"}}),
                says("/no/such/folder", "mca_strict"));
    EXPECT_THAT(
        configure({{"transport", "card,shm"}, {"mca_optional_components", "transport_card"}, {"mca_strict", "1"}})
            .warnings(),
        ElementsAre(says("'card' is not installed")));
}

TEST(Configuration, AFloodOfWarningsIsCutShort) {
    Values values;
    for (int i = 0; i < 5000; ++i) values["name" + std::to_string(i)] = "1";
    const Configuration configuration = configure(values);
    EXPECT_EQ(configuration.warnings().size(), 21U);
    EXPECT_THAT(configuration.warnings().back(), says("4980 more"));
}

TEST(Configuration, AListWithNothingUsableIsFatalAndNamesThePlacesSearched) {
    EXPECT_THAT(error_of({{"barrier", "centrl"}, {"mca_component_path", built::modules}}),
                says("'centrl'", "site.conf:4", "Did you mean 'central'?", built::modules, built::components));
    EXPECT_THAT(error_of({{"barrier", "old_major"}, {"mca_component_path", built::broken_modules}}),
                says("tenon_barrier_old_major.so", "ABI 0.0"));
    EXPECT_THAT(error_of({{"rcache", "^none,interval"}}), says("leaves no rcache component"));
    EXPECT_THAT(error_of({{"barrier", "central,^dissemination"}}), says("site.conf:4", "^ must come first"));
    EXPECT_THAT(error_of({{"barrier", "^"}}), says("must follow ^"));
    EXPECT_THAT(error_of({{"barrier", "^central dissemination"}}), says("commas"));
    std::string endless;
    for (int i = 0; i < 100'000; ++i) endless += std::to_string(i) + ",";
    EXPECT_THAT(error_of({{"barrier", endless}}), says("at most 256"));
}

TEST(Configuration, AListedNameThatIsNotInstalledGetsAWarning) {
    for (const char* list : {"centrl,dissemination", "^centrl"}) {
        EXPECT_THAT(configure({{"barrier", list}}).warnings(),
                    ElementsAre(says("'centrl' is not installed", "'central'")));
    }
}

class Choosing : public testing::Test {
protected:
    Selection select(const std::string& list) {
        configuration_ =
            std::make_unique<Configuration>(inputs_of({{"barrier", list}, {"mca_component_path", built::modules}}));
        return {*configuration_, barrier_framework(), "the test", [](const Component& component) {
                    const std::map<std::string, int> priorities = {
                        {"central", 10}, {"dissemination", 50}, {"older", 20}};
                    if (!priorities.contains(component.name())) throw Declined("not today");
                    return priorities.at(component.name());
                }};
    }

private:
    std::unique_ptr<Configuration> configuration_;
};

TEST_F(Choosing, PriorityRanksTheWillingUnlessAListDoes) {
    EXPECT_THAT(select("").ranked(), ElementsAre("dissemination", "older", "central"));
    EXPECT_THAT(select("^dissemination, newer").ranked(), ElementsAre("older", "central"));
    EXPECT_THAT(select("Central, newer, dissemination").ranked(), ElementsAre("central", "dissemination"));
}

TEST_F(Choosing, EveryCandidateKeepsItsReasonAndAFallbackIsCountedAndReported) {
    Selection selection = select("absent,newer,older,central");
    const std::string chosen = selection.choose_first([](const Component& component) {
        if (component.name() == "older") throw Declined("out of groups");
        return component.name();
    });
    EXPECT_EQ(chosen, "central");
    EXPECT_THAT(selection.explain(), says("central (3 skipped)", "unusable: it is not installed", "declined: not today",
                                          "declined: out of groups", "excluded by barrier = "));
    EXPECT_THAT(selection.fallbacks(), ElementsAre(says("'newer'", "not today"), says("'older'", "uses 'central'")));
}

TEST_F(Choosing, NothingOutsideTheListIsEverUsed) {
    Selection selection = select("newer");
    EXPECT_THAT(thrown_by<SettingError>([&] { selection.choose_first([](const Component&) { return 0; }); }),
                says("no barrier component can run", "not today"));
}

}  // namespace
}  // namespace tenon::framework
