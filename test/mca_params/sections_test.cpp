// Sections of parameter files, their conditions, and the patterns in those.
#include "mca_params/agreement.hpp"
#include "mca_params/condition.hpp"
#include "mca_params/file_parser.hpp"
#include "test/support/expectations.hpp"
#include "test/support/property.hpp"

#include <tenon/error.hpp>

namespace tenon::params {
namespace {

using test::says;
using testing::ElementsAre;

JobFacts lammps_job() { return {"lmp", "batch", 64, 4, "tcp", true, {"n01.site.test", "n02", "n03", "N16"}}; }

/// The settings that apply to the job, and a question mark for each problem.
std::string applied(std::string_view text, const JobFacts& job = lammps_job()) {
    Settings settings = parse_file(text, Source::site_file, "site.conf");
    apply_sections(settings.values, job);
    std::string all;
    for (const Setting& one : settings.values) all += one.applies ? one.name + (one.adds ? "+" : "") + one.value : "";
    return all + std::string(settings.problems.size(), '?');
}

TEST(Sections, ASectionLastsUntilTheNextHeaderAndKeepsTheOrderOfTheFile) {
    EXPECT_EQ(applied("a=1\n[ranks>8]\nb=2\nc+=3\n[ranks<8]\nd=4\n[all]\ne = 5\n[nodes=4]\nf += 6"), "a1b2c+3e5f+6");
    EXPECT_EQ(applied("[ranks>8]\nb=2\n[ALL] # again\ne=5", {}), "e5");
}

TEST(Sections, EachTestSeesItsOwnFactHoweverItIsTyped) {
    for (const std::string holds : {"program=lmp",
                                    "program = l?p*",
                                    "program=vasp,lmp",
                                    "program=vasp, lmp",
                                    "program!=vasp",
                                    "PROGRAM==\"lmp\"",
                                    "program=\u201Clmp\u201D",
                                    "partition=batch",
                                    "host=n*",
                                    "host=n[01-04,16]",
                                    "host=n0[1-3],n16",
                                    "host!=gpu*",
                                    "ranks=64",
                                    "ranks>=64 ranks<65",
                                    "ranks = 2..64",
                                    "nodes>1, ranks>1",
                                    "program=lmp, nodes>1",
                                    "nodes>1 and ranks>1",
                                    "\tnodes > 1\t",
                                    "transport=TCP",
                                    "transport!=shm",
                                    "mpi=yes",
                                    "mpi!=no"}) {
        EXPECT_EQ(applied('[' + holds + "]  # why\r\ncoll = a"), "colla") << holds;
    }
    for (const std::string fails : {"program=LMP", "program=lm", "program!=vasp,lmp", "program=l\\*", "partition=debug",
                                    "partition=\"\"", "host=n0*", "host=n[1-16]", "host=n[01-15]", "host!=n03",
                                    "ranks>64", "nodes=1", "ranks=64 nodes=5", "transport=shm", "mpi=no"}) {
        EXPECT_EQ(applied('[' + fails + "]\ncoll = a"), "") << fails;
    }
}

TEST(Sections, NoTestOfAnUnknownFactHolds) {
    for (const std::string test : {"program!=x", "host!=x", "ranks>0", "nodes>0", "transport!=x", "mpi=no"})
        EXPECT_EQ(applied('[' + test + "]\ncoll = a", {}), "") << test;
}

TEST(Sections, AWrongHeaderLeavesOutItsSettingsAndSaysWhy) {
    for (const auto& [header, why] : {std::pair("[rank>4]", "Did you mean 'ranks'?"),
                                      {"[ranks>many]", "'many' is not a count"},
                                      {"[ranks>1", "a ] must end it"},
                                      {"[ranks>1] a = 1", "a line of its own"},
                                      {"[ranks=2,4]", "one value"},
                                      {"[ranks>1 or nodes>1]", "a comparison must follow 'or'"},
                                      {"[program>a]", "takes = or !="},
                                      {"[program= ranks=2]", "spaces between tests"},
                                      {"[program=]", "a value must follow"},
                                      {"[program='a]", "never closed"},
                                      {"[host=n[a-c]]", "not a list of numbers"},
                                      {"[mpi=perhaps]", "yes or no"}}) {
        const std::string text = std::string("a=1\n") + header + "\nb=2\n-x B\n[all]\nc=3";
        EXPECT_EQ(applied(text), "a1c3?") << header;
        EXPECT_THAT(parse_file(text, Source::site_file, "site.conf").problems, ElementsAre(says("site.conf:2", why)));
    }
}

TEST(Sections, WhatIsNeededBeforeAConditionCanBeTestedIsLeftOut) {
    EXPECT_EQ(applied("[ranks>1]\nstartup_timeout=1\nmca_param_files=f\nlaunch_env_include=A\n-x A\ntransport=tcp"),
              "transporttcp????");
    EXPECT_EQ(applied("[transport=tcp]\ntransport_links=2\ncoll_check=1\nbarrier=a\nexperiment_b=b"),
              "barrieraexperiment_bb??");
}

TEST(Sections, BracketsAndPlusSignsThatHadAMeaningKeepIt) {
    EXPECT_EQ(applied("[general]\na=1\n[]\nb=2"), "a1b2??");
    EXPECT_EQ(applied("[== notes ==]\na=1\n[ \"$A\" = b ] && echo\nb=2\n[ -n a=b ]\nc=3"), "a1b2c3???");
    EXPECT_EQ(applied("a = [ranks>1]\nb = c += d\nc =+1"), "a[ranks>1]bc += dc+1");
    EXPECT_EQ(applied("export TENON_MCA_a+=b\nexport TENON_MCA_c=1 d+=2"), "c1 d+=2?");
}

TEST(Sections, ManyStarsMatchQuickly) {
    std::string stars;
    for (int count = 0; count < 200; ++count) stars += "*a";
    EXPECT_FALSE(NamePattern(stars + 'b').matches(std::string(255, 'a')));
}

RC_GTEST_PROP(Sections, TheHeaderWrittenForAJobHoldsForItAndForNoLongerName,
              (const std::string& program, const std::string& partition)) {
    const JobFacts job{program + 'x', partition, 4, 2, "tcp", false, {}};
    const std::string text = '[' + job.as_condition() + "]\ncoll = a\n";
    RC_ASSERT(applied(text, job) == "colla");
    JobFacts other = job;
    *other.program += 'x';
    RC_ASSERT(applied(text, other).empty());
}

RC_GTEST_PROP(Sections, AnExampleMeetsAnyConditionOnNumbersThatIsNotContradictory, ()) {
    const auto number = [] { return std::to_string(*rc::gen::inRange(1, 12)); };
    const Condition condition("ranks=" + number() + ".." + number() + " nodes>=" + number() + " host=a?[08-12]*");
    const JobFacts example = condition.example_like({.ranks = 6, .nodes = 3});
    RC_ASSERT(condition.holds(example) != condition.is_contradictory());
    RC_ASSERT(*example.nodes <= *example.ranks);
}

class SectionsAcrossRanks : public testing::Test {
protected:
    static Registry registry_with(std::vector<Setting> settings) {
        static constexpr std::array two = {
            tenon_parameter{
                .name = "list", .type = TENON_PARAMETER_LIST, .flags = TENON_PARAMETER_UNIFORM, .default_value = "z"},
            tenon_parameter{.name = "own", .type = TENON_PARAMETER_INTEGER, .default_value = "0"}};
        Registry registry(std::move(settings), "/home");
        registry.declare(two);
        return registry;
    }

    /// What another rank ends up with, if rank 0 has read one text and it has read the other.
    static std::string adopted(std::string_view of_rank_0, std::string_view own, Source source = Source::site_file) {
        std::vector<Setting> first = parse_file(of_rank_0, source, "site.conf").values;
        apply_sections(first, lammps_job());
        const Announcement announcement(Announcement::of(registry_with(first)));
        std::vector<Setting> settings = parse_file(own, source, "site.conf").values;
        announcement.adopt_into(settings, false);
        const Registry registry = registry_with(settings);
        announcement.check(registry);
        return registry["list"].text + ' ' + registry["own"].text;
    }
};

TEST_F(SectionsAcrossRanks, EveryRankGetsRank0sAnswerFromAFileOfAnySource) {
    const std::string_view text = "own = 1\nlist += a\n[program=lmp]\nown = 2\nlist += b\n[program=x]\nlist = c";
    for (const Source source : {Source::site_file, Source::user_file, Source::tune_file, Source::override_file})
        EXPECT_EQ(adopted(text, text, source), "b,a,z 2");
}

TEST_F(SectionsAcrossRanks, ASiteFileThatComesOrGoesWhileTheJobStartsFailsNoRank) {
    EXPECT_EQ(adopted("list = a", "list = a\nlist += b\nown = 1"), "a 1");
    EXPECT_EQ(adopted("", "list = a\n[ranks>1]\nown = 1"), "z 0");
    EXPECT_EQ(adopted("list = a\nlist += b", "list = a"), "b,a 0");
}

}  // namespace
}  // namespace tenon::params
