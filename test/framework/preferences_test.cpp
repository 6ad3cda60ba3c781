// Lists that end in *, and what += makes of lists and rules.
#include "base/config/side.hpp"
#include "mca_params/file_parser.hpp"
#include "test/support/configure.hpp"
#include "test/support/expectations.hpp"
#include "test/support/property.hpp"
#include "test/support/scratch.hpp"
#include "tools/check/simulator/cluster.hpp"

#include <tenon/error.hpp>

namespace tenon::framework {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// A site's file under mca_strict, a user's file, and the plan of one job.
struct SiteAndUser {
    SiteAndUser(const std::string& site, const std::string& user, const check::Cluster& cluster = {})
        : configuration(inputs(site, user)), job(configuration, cluster), whole(cluster.plan(configuration)) {}

    static Configuration::Inputs inputs(const std::string& site, const std::string& user) {
        Configuration::Inputs inputs = test::inputs_of({{"mca_strict", "true"}});
        inputs.settings.append(params::parse_file(site, params::Source::site_file, "site.conf"));
        inputs.settings.append(params::parse_file(user, params::Source::user_file, "user.conf"));
        return inputs;
    }

    [[nodiscard]] std::string coll_for(Operation operation) const {
        return whole.coll.name_on(whole.coll.route(operation, 8));
    }
    [[nodiscard]] std::string allreduce() const { return coll_for(TENON_COLL_ALLREDUCE); }

    Configuration configuration;
    check::SimulatedJob job;
    TeamPlan whole;
};

check::Cluster two_nodes() { return {.ranks = 8, .nodes = 2}; }

TEST(Preferences, AStarTakesAnyOtherByPriorityAndWithoutAWarning) {
    EXPECT_EQ(SiteAndUser("coll = ring,*", "").allreduce(), "ring");
    const SiteAndUser apart("coll = direct,*", "", two_nodes());
    EXPECT_EQ(apart.allreduce(), SiteAndUser("", "", two_nodes()).allreduce());
    EXPECT_THAT(apart.whole.coll.fallbacks, IsEmpty());
    EXPECT_THAT(apart.whole.coll.selection.quiet_fallbacks(), ElementsAre(test::says("'direct' declined")));
    EXPECT_EQ(SiteAndUser("coll = direct,*,^hierarchical,doubling", "", two_nodes()).allreduce(), "ring");
    EXPECT_EQ(SiteAndUser("coll = *", "").allreduce(), "direct");
}

TEST(Preferences, ACompositesChildrenInheritOnlyTheExclusions) {
    const SiteAndUser planned("coll = hierarchical,ring,*,^direct", "", two_nodes());
    for (const Plan* plan : planned.whole.all()) {
        EXPECT_THAT(plan->selection.chosen(), testing::Not(testing::Contains("direct")));
        EXPECT_EQ(plan->selection.is_listed(), plan == &planned.whole.coll);
    }
}

TEST(Preferences, AListOfAnotherFormIsRefused) {
    for (const auto& [list, why] : {std::pair("a,*,b", "only ^ can follow *"),
                                    {"^a,*", "no component's name"},
                                    {"a,^b", "^ must come first"},
                                    {"a,*,^a", "both preferred and excluded"}}) {
        const std::string line = "coll += " + std::string(list);
        EXPECT_THAT(test::thrown_by<SettingError>([&] { SiteAndUser(line, ""); }), test::says("site.conf:1", why));
    }
}

TEST(Preferences, AddingPutsAheadOrExcludesAndKeepsTheRest) {
    for (const auto& [weaker, added, sum] : {std::tuple("", "a", "a,*"),
                                             {"b,a", "a", "a,b"},
                                             {"b,*", "a", "a,b,*"},
                                             {"b", "a,*", "a,b,*"},
                                             {"^b", "a", "a,*,^b"},
                                             {"^a", "a", "a,*"},
                                             {"a,b", "^a", "b"},
                                             {"^b", "^a", "^a,b"},
                                             {"a,b", "", "a,b"}}) {
        EXPECT_EQ(Filter::add(added, weaker), sum) << weaker << " += " << added;
    }
}

RC_GTEST_PROP(Preferences, AddingNamesNeverTakesAComponentAway, ()) {
    const auto names = [] { return *rc::gen::element<std::string>("a", "b", "c,a", "b,c"); };
    const std::string weaker =
        *rc::gen::element<std::string>("", names(), names() + ",*", '^' + names(), "d,*,^" + names());
    const std::string added = names();
    const Filter sum(Filter::add(added, weaker));
    RC_ASSERT(sum.preferred().front() == added.substr(0, 1));
    for (const char* name : {"a", "b", "c", "d", "e"})
        RC_ASSERT(sum.allows(name) == (Filter(weaker).allows(name) || Filter(added).prefers(name)));
}

TEST(Preferences, OtherListsAreJoinedAndOtherTypesRefuseToAdd) {
    const SiteAndUser joined("mca_optional_components += a_b\ncoll_hierarchical_flat = ring",
                             "coll_hierarchical_flat += x");
    EXPECT_THAT(joined.configuration.parameters()["mca_optional_components"].text,
                testing::StartsWith("a_b,transport"));
    EXPECT_EQ(joined.configuration.parameters()["coll_hierarchical_flat"].text, "x,ring");
    EXPECT_THAT(test::thrown_by<SettingError>([] { SiteAndUser("barrier_tree_radix += 2", ""); }),
                test::says("site.conf:1", "only to a list or to rules"));
}

TEST(Preferences, AddedRulesComeFirstKeepTheOthersAndNeverStopAStrictJob) {
    const SiteAndUser planned(
        "coll_rules = allreduce: doubling; gather: doubling\ncoll_rules += allreduce: ring; scatter: absent\ncoll += "
        "absent",
        "");
    EXPECT_EQ(planned.allreduce(), "ring");
    EXPECT_EQ(planned.coll_for(TENON_COLL_GATHER), "doubling");
    EXPECT_THAT(planned.configuration.warnings(), ElementsAre(test::says("'absent'"), test::says("'absent'")));
    EXPECT_THAT(SiteAndUser("coll_rules += allreduce: direct", "", two_nodes()).whole.coll.fallbacks, IsEmpty());
}

TEST(Preferences, WhatASiteAddsGivesWayToItsUser) {
    const std::string site = "coll_rules += allreduce: ring\nbarrier += tree";
    for (const auto& [user, choice] : {std::pair("coll = doubling,ring", "doubling"),
                                       {"coll += doubling", "doubling"},
                                       {"coll = ^ring", "direct"},
                                       {"coll_rules =", "direct"},
                                       {"coll = ^doubling", "ring"},
                                       {"barrier = central", "ring"}}) {
        const SiteAndUser planned(site, user);
        EXPECT_EQ(planned.allreduce(), choice) << user;
        EXPECT_THAT(planned.whole.coll.fallbacks, IsEmpty());
    }
    EXPECT_THAT(SiteAndUser(site, "barrier = central").whole.barrier.selection.chosen(), ElementsAre("central"));
}

TEST(Preferences, AUsersRulesComeBeforeAddedRulesAndExclusions) {
    const test::Scratch scratch;
    const std::string file = "coll_rules_file = " + scratch.write("my.rules", "allreduce: doubling");
    EXPECT_EQ(SiteAndUser("coll_rules += allreduce: ring", file).allreduce(), "doubling");
    EXPECT_EQ(SiteAndUser("coll_rules += allreduce: ring\n" + file, "").allreduce(), "ring");
    EXPECT_EQ(SiteAndUser("coll += ^doubling", file).allreduce(), "doubling");
    EXPECT_EQ(SiteAndUser("coll += ^ring", "coll_rules = allreduce: ring").allreduce(), "ring");
    EXPECT_EQ(SiteAndUser("coll = ^ring\ncoll += ^ring", "coll_rules = allreduce: ring").allreduce(), "direct");
}

TEST(Preferences, ASideBecomesPreferencesThatChooseAsItDid) {
    const auto preferences = [](const base::Side& side, bool rules_beneath) {
        return base::describe(base::side_of(base::as_preferences(base::settings_of(side), rules_beneath)));
    };
    EXPECT_EQ(
        preferences({{"barrier", "tree"}, {"barrier_tree_radix", "2"}, {"coll", "^ring"}, {"coll_rules", "a"}}, false),
        "barrier+=tree barrier_tree_radix=2 coll+=^ring coll_rules+=a");
    EXPECT_EQ(preferences({{"coll", "ring"}, {"transport", "tcp"}, {"transport_tcp_rcache", "none"}}, true),
              "coll_rules+=\"*: ring\" coll+=ring transport+=tcp transport_tcp_rcache=none,*");
}

}  // namespace
}  // namespace tenon::framework
