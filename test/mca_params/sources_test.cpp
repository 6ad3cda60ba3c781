#include "mca_params/sources.hpp"

#include "mca_params/registry.hpp"
#include "test/support/expectations.hpp"
#include "test/support/scratch.hpp"

#include <tenon/error.hpp>

namespace tenon::params {
namespace {

using test::says;
using test::thrown_by;

/// A machine on which the parameter `a` can be set from every source.
struct Site {
    void set(Source source, const std::string& value) {
        const std::string line = "a = " + value;
        switch (source) {
            case Source::default_value: break;
            case Source::site_file: scratch.write("etc/mca-params.conf", line); break;
            case Source::user_file: scratch.write("home/.tenon/mca-params.conf", line); break;
            case Source::program: sources.program["a"] = value; break;
            case Source::tune_file: tune(scratch.write("tune.conf", line)); break;
            case Source::environment: sources.environment["TENON_MCA_a"] = value; break;
            case Source::command_line: CommandLine{.settings = {{"a", value}}}.write_to(sources.environment); break;
            case Source::override_file: scratch.write("etc/mca-params-override.conf", line); break;
        }
    }

    void tune(const std::string& files) { CommandLine{.tune_files = {files}}.write_to(sources.environment); }

    [[nodiscard]] Parameter a() const {
        const tenon_parameter known{.name = "a", .type = TENON_PARAMETER_TEXT, .default_value = "default"};
        Registry registry(gather(sources).values, "");
        registry.declare({&known, 1});
        return registry.at("a");
    }

    test::Scratch scratch;
    Sources sources{.installed_site_folder = scratch / "etc", .environment = {{"HOME", scratch / "home"}}};
};

TEST(Sources, OfEveryPairTheStrongerWinsAndTheWeakerIsShown) {
    for (int strong = 1; strong < 8; ++strong) {
        for (int weak = 0; weak < strong; ++weak) {
            SCOPED_TRACE(testing::Message() << name_of(Source(strong)) << " over " << name_of(Source(weak)));
            Site site;
            site.set(Source(strong), "strong");
            site.set(Source(weak), "weak");
            const Parameter a = site.a();
            EXPECT_EQ(a.value.text, "strong");
            EXPECT_EQ(a.origin.source, Source(strong));
            ASSERT_EQ(a.shadowed.size(), weak == 0 ? 0U : 1U);
            EXPECT_TRUE(weak == 0 || a.shadowed[0].origin.source == Source(weak));
        }
    }
}

TEST(Sources, DropInFilesFollowTheSiteFileInTheOrderOfTheirNames) {
    Site site;
    site.set(Source::site_file, "site");
    const std::string last = site.scratch.write("etc/mca-params.d/20-b.conf", "a = 20");
    for (const char* name : {"10-a.conf", "30-c.conf.bak", ".40-hidden.conf"}) {
        site.scratch.write(std::string("etc/mca-params.d/") + name, "a = other");
    }
    EXPECT_EQ(site.a().origin.where, last + ":1");
    EXPECT_EQ(site.a().shadowed.size(), 2U);
}

TEST(Sources, AnotherSiteFolderReplacesTheSiteFilesButNotTheOverrides) {
    Site site;
    site.set(Source::site_file, "installed");
    site.scratch.write("other/mca-params.conf", "a = other");
    site.scratch.write("other/mca-params-override.conf", "a = not an override");
    site.sources.environment["TENON_SITE_DIR"] = site.scratch / "other";
    EXPECT_EQ(site.a().value.text, "other");
    site.set(Source::override_file, "enforced");
    EXPECT_EQ(site.a().value.text, "enforced");
    site.sources.environment["TENON_SITE_DIR"] = site.scratch / "missing";
    EXPECT_THAT(thrown_by<SettingError>([&] { gather(site.sources); }), says("TENON_SITE_DIR", "missing"));
}

TEST(Sources, OfNamedFilesALaterOneWins) {
    Site site;
    site.scratch.write("home/2.conf", "a = 2");
    site.sources.environment["TENON_MCA_mca_param_files"] = site.scratch.write("1.conf", "a = 1") + ", ~/2.conf";
    EXPECT_EQ(site.a().value.text, "2");
    site.tune(site.scratch.write("3.conf", "a = 3") + "," + site.scratch.write("4.conf", "a = 4"));
    EXPECT_EQ(site.a().value.text, "4");
    EXPECT_EQ(site.a().shadowed.size(), 3U);
}

TEST(Sources, ANamedFileThatIsMissingIsAnError) {
    Site site;
    site.scratch.write("home/.tenon/mca-params.conf", "\nmca_param_files = ~/gone.conf");
    EXPECT_THAT(thrown_by<SettingError>([&] { gather(site.sources); }),
                says("gone.conf", "No such file", "mca-params.conf:2"));
}

TEST(Sources, AnUnreadableSiteFileIsAProblemAndAnUnreadableOverrideAnError) {
    Site site;
    site.scratch.folder("etc");
    std::filesystem::create_symlink("gone", site.scratch / "etc/mca-params.conf");
    EXPECT_THAT(gather(site.sources).problems, testing::ElementsAre(says("mca-params.conf", "No such file")));
    std::filesystem::create_symlink("gone", site.scratch / "etc/mca-params-override.conf");
    EXPECT_THAT(thrown_by<SettingError>([&] { gather(site.sources); }), says("mca-params-override.conf"));
}

TEST(Sources, ANamedFileCannotNameMore) {
    Site site;
    site.tune(site.scratch.write("1.conf", "mca_param_files = 2.conf"));
    EXPECT_THAT(thrown_by<SettingError>([&] { gather(site.sources); }), says("mca_param_files", "1.conf:1"));
}

TEST(Sources, AnyTextSurvivesTheCommandLine) {
    Site site;
    site.set(Source::command_line, " 3:a\n'\"# ");
    EXPECT_EQ(site.a().value.text, " 3:a\n'\"# ");
}

}  // namespace
}  // namespace tenon::params
