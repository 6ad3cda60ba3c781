// The rules, and the plans that follow from them.
#include "framework/team/rules.hpp"

#include "test/support/configure.hpp"
#include "test/support/expectations.hpp"
#include "test/support/property.hpp"
#include "test/support/scratch.hpp"
#include "tools/check/simulator/cluster.hpp"

#include <tenon/error.hpp>

namespace tenon::framework {
namespace {

using test::configure;
using test::says;
using test::thrown_by;
using test::Values;
using testing::ElementsAre;
using testing::IsEmpty;

/// The plan that a job with these settings would get.
struct Planned {
    Planned(const Values& values, const check::Cluster& cluster)
        : configuration(configure(values)), job(configuration, cluster), whole(cluster.plan(configuration)) {}

    [[nodiscard]] std::string choice(const char* name, std::size_t bytes = 8) const {
        const Operation operation = operation_named(name);
        const Plan& plan = operation == barrier_operation ? whole.barrier : whole.coll;
        return plan.name_on(plan.route(operation, bytes));
    }

    Configuration configuration;
    check::SimulatedJob job;
    TeamPlan whole;
};

std::string choice_under(const std::string& rules, const char* operation, std::size_t bytes,
                         const check::Cluster& cluster = {}) {
    return Planned({{"coll_rules", rules}}, cluster).choice(operation, bytes);
}

TEST(Rules, TheFirstThatMatchesDecidesAndItsBoundsAreExact) {
    const std::string rules =
        "allreduce bytes<=5000: doubling; allreduce nodes>1: ring; reduce,gather bytes=9..11: ring";
    EXPECT_EQ(choice_under(rules, "allreduce", 5000), "doubling");
    EXPECT_EQ(choice_under(rules, "allreduce", 5001), "direct");
    EXPECT_EQ(choice_under(rules, "allreduce", 5001, {.ranks = 4, .nodes = 2}), "ring");
    EXPECT_EQ(choice_under(rules, "broadcast", 10), "direct");
    for (std::size_t bytes = 8; bytes <= 12; ++bytes)
        EXPECT_EQ(choice_under(rules, "gather", bytes), bytes % 4 == 0 ? "direct" : "ring");
}

TEST(Rules, EachConditionSeesItsOwnValue) {
    const check::Cluster cluster{.ranks = 7, .nodes = 2, .transport = "ofi"};
    for (const char* holds : {"ranks=7", "ranks>6 ranks<8", "nodes>=2", "ranks_per_node==4", "transport=ofi",
                              "transport != shm", "*", "", "  ALLTOALL, scan  Bytes <= 1 KiB "}) {
        EXPECT_EQ(choice_under(holds + std::string(": ring"), "alltoall", 8, cluster), "ring") << holds;
    }
    for (const char* fails :
         {"ranks>7", "nodes<2", "ranks_per_node<=3", "transport=shm", "transport!=ofi", "bytes<8", "reduce-scatter"}) {
        EXPECT_EQ(choice_under(fails + std::string(": ring"), "alltoall", 8, cluster), "doubling") << fails;
    }
    EXPECT_EQ(choice_under("transport=shm: ring", "alltoall", 8), "ring");
}

TEST(Rules, UnequalCountsIgnoreBytesAndBarriersGoByShape) {
    EXPECT_EQ(choice_under("bytes>1G: ring", "alltoallv", 0), "ring");
    EXPECT_EQ(choice_under("bytes>1G: ring", "alltoall", 8), "direct");
    EXPECT_EQ(choice_under("ranks>1: ring; barrier ranks>8: tree", "barrier", 0, {.ranks = 9}), "tree");
    EXPECT_EQ(choice_under("ranks>1: ring; barrier ranks>8: tree", "barrier", 0, {.ranks = 8}), "dissemination");
}

TEST(Rules, AWrongOneIsAnErrorThatNamesTheCause) {
    const Values causes = {{"allreduce doubling", "a colon"},
                           {"allreduce:", "must follow the colon"},
                           {"allreduce: ^ring", "must follow the colon"},
                           {"alreduce: ring", "Did you mean 'allreduce'?"},
                           {"byts<4: ring", "Did you mean 'bytes'?"},
                           {"bytes<4Q: ring", "'4q' is not a size"},
                           {"ranks<4K: ring", "not a count"},
                           {"ranks>-1: ring", "not a count"},
                           {"ranks=<4: ring", "is not one of"},
                           {"ranks<: ring", "a value must follow"},
                           {"<4: ring", "a condition is on"},
                           {"transport<shm: ring", "= or !="},
                           {"barrier bytes<4: tree", "no bytes"},
                           {"barrier,reduce: tree", "a rule of their own"},
                           {"reduce: ring gather: ring", "no component's name"}};
    for (const auto& cause : causes) {
        EXPECT_THAT(thrown_by<SettingError>([&] { configure({{"coll_rules", "scan: ring; " + cause.first}}); }),
                    says("bad rule '" + cause.first + "' (coll_rules, site.conf:4)", cause.second));
    }
}

TEST(Rules, AFileIsReadAsEditorsSaveItAndItsProblemsAreReportedByLine) {
    const test::Scratch scratch;
    scratch.write("site.rules",
                  "\xef\xbb\xbf# ours\r\n\r\nreduce bytes<=4K: ring  # small\r\nreduce bytes>4K: doubling\r\n"
                  "reduce nodes=2: direct\r\ngather: rnig");
    const Planned planned({{"coll_rules_file", scratch / "site.rules"}, {"coll_rules", "reduce bytes=8: direct"}}, {});
    EXPECT_EQ(planned.choice("reduce", 8), "direct");
    EXPECT_EQ(planned.choice("reduce", 9), "ring");
    EXPECT_THAT(planned.configuration.warnings(),
                ElementsAre(says("site.rules:5", "unreachable"), says("site.rules:6", "Did you mean 'ring'?")));

    scratch.write("bad.rules", "\n\nreduce bytes: ring\n");
    EXPECT_THAT(thrown_by<SettingError>([&] { configure({{"coll_rules_file", scratch / "bad.rules"}}); }),
                says("bad.rules:3"));
    EXPECT_THAT(thrown_by<SettingError>([&] { configure({{"coll_rules_file", scratch / "none"}}); }),
                says("coll_rules_file", "No such file"));
    EXPECT_THAT(
        thrown_by<SettingError>([&] { configure({{"coll_rules", "ranks>4 ranks<2: ring"}, {"mca_strict", "1"}}); }),
        says("unreachable"));
}

RC_GTEST_PROP(Rules, OneIsUnreachableExactlyIfNoSituationReachesIt, ()) {
    std::string text;
    for (int left = *rc::gen::inRange(1, 6); left > 0; --left) {
        text += *rc::gen::element<std::string>("reduce", "alltoallv", "reduce,alltoallv");
        for (int conditions = *rc::gen::inRange(0, 3); conditions > 0; --conditions) {
            text += *rc::gen::element<std::string>(" bytes", " ranks") +
                    *rc::gen::element<std::string>("<", "<=", "=", ">");
            text += std::to_string(*rc::gen::inRange(1, 4));
        }
        text += *rc::gen::element<std::string>(": a;", ": a;", " transport=x: a;", " transport!=x: a;");
    }
    const std::vector<Rule> rules = parse_rules(text, "test", false);
    bool is_reached = false;
    for (std::uint64_t point = 0; point < 64; ++point) {
        const tenon_team_shape shape{sizeof shape, static_cast<int>(point % 4) + 1, 1, 1, 0, 0};
        const Operation operation = point / 16 % 2 == 0 ? TENON_COLL_REDUCE : TENON_COLL_ALLTOALLV;
        is_reached |= find_rule(rules, {operation, point / 4 % 4 + 1, shape, point < 32 ? "x" : "y"}) == &rules.back();
    }
    RC_ASSERT(is_last_reachable(rules) == is_reached);
}

TEST(Plan, TheDefaultsFollowTheShape) {
    const Planned flat({}, {.ranks = 16, .nodes = 16});
    EXPECT_EQ(flat.choice("barrier"), "dissemination");
    EXPECT_EQ(flat.choice("allreduce"), "doubling");
    EXPECT_EQ(flat.choice("allreduce", 1 << 30), "ring");
    const Planned deep({}, {.ranks = 64, .nodes = 4});
    EXPECT_EQ(deep.choice("barrier"), "hierarchical");
    EXPECT_EQ(deep.choice("allreduce"), "hierarchical");
    EXPECT_THAT(deep.whole.coll.explain(),
                says("coll for the groups of hierarchical: direct", "direct          declined: the ranks do not"));
}

TEST(Plan, ARuleNeverReachesOutsideTheListAndItsFallbackIsReported) {
    const Planned listed({{"coll", "doubling,direct"}, {"coll_rules", "reduce: ring; gather: ring,direct"}}, {});
    EXPECT_EQ(listed.choice("reduce"), "doubling");
    EXPECT_EQ(listed.choice("gather"), "direct");
    EXPECT_THAT(listed.whole.coll.fallbacks,
                ElementsAre(says("'reduce: ring'", "excluded by coll"), says("'gather: ring,direct'")));
    const Planned apart({{"coll_rules", "reduce: direct"}}, {.ranks = 2, .nodes = 2});
    EXPECT_EQ(apart.choice("reduce"), "doubling");
    EXPECT_THAT(apart.whole.coll.fallbacks, ElementsAre(says("'direct' cannot run", "do not all map")));
}

TEST(Plan, AComponentServesOnlyTheOperationsThatItRates) {
    const Planned planned({{"mca_component_path", test::built::modules}, {"coll", "herald,ring"}}, {});
    EXPECT_EQ(planned.choice("broadcast"), "herald");
    EXPECT_EQ(planned.choice("reduce"), "ring");
    EXPECT_THAT(planned.whole.coll.fallbacks, IsEmpty());
}

TEST(Plan, AChildHasItsOwnListAndOtherwiseInheritsExclusions) {
    const check::Cluster cluster{.ranks = 8, .nodes = 4};
    const auto leaders_of = [&](const Values& values) {
        return Planned(values, cluster).whole.all().at(2)->selection.chosen().front();
    };
    EXPECT_EQ(leaders_of({{"barrier", "hierarchical"}}), "dissemination");
    EXPECT_EQ(leaders_of({{"barrier", "^dissemination"}}), "tree");
    EXPECT_EQ(leaders_of({{"barrier_hierarchical_leaders", "central"}}), "central");
    EXPECT_THAT(thrown_by<SettingError>([&] {
                    leaders_of({{"barrier", "hierarchical"}, {"barrier_hierarchical_leaders", "hierarchical"}});
                }),
                says("the leaders of hierarchical", "cannot be another's child"));
}

TEST(Plan, AMisspeltChildGetsAWarning) {
    EXPECT_THAT(Planned({{"coll_hierarchical_leaders", "rnig"}}, {}).whole.coll.fallbacks,
                ElementsAre(says("Did you mean 'ring'?")));
    EXPECT_THAT(Planned({{"coll_hierarchical_leaders", "direct"}}, {.ranks = 4, .nodes = 2}).whole.coll.fallbacks,
                ElementsAre(says("'hierarchical' is not used", "do not all map")));
}

constexpr std::array some_operations = {"barrier", "allreduce", "broadcast", "alltoallv"};

TEST(GuestPlan, ByDefaultTheMpiKeepsATeamThatSpansNodesAndTenonTakesOneOnANode) {
    const Planned apart({}, {.ranks = 8, .nodes = 2, .is_guest = true});
    for (const Plan* plan : apart.whole.all()) {
        for (const std::vector<SizeRule>& routes : plan->routes)
            EXPECT_TRUE(std::ranges::all_of(routes, &SizeRule::delegates));
    }
    for (const char* operation : some_operations) EXPECT_EQ(apart.choice(operation), "native") << operation;
    const Planned together({}, {.ranks = 8, .is_guest = true});
    EXPECT_EQ(together.choice("barrier"), "dissemination");
    EXPECT_EQ(together.choice("allreduce"), "direct");
    EXPECT_FALSE(together.whole.coll.route(TENON_COLL_ALLREDUCE, 8).delegates);
    EXPECT_TRUE(together.whole.coll.may_delegate);
}

TEST(GuestPlan, OnANodeTheMpiKeepsWhatTenonIsNotKnownToWin) {
    const auto choice = [](int ranks, const char* operation, std::size_t bytes, const Values& values = {}) {
        return Planned(values, {.ranks = ranks, .is_guest = true}).choice(operation, bytes);
    };
    EXPECT_EQ(choice(2, "alltoall", 1 << 20), "direct");
    EXPECT_EQ(choice(3, "alltoall", 16 << 10), "direct");
    EXPECT_EQ(choice(3, "alltoall", (16 << 10) + 1), "native");
    EXPECT_EQ(choice(16, "scatter", 2 << 10), "direct");
    EXPECT_EQ(choice(16, "scatter", 4 << 10), "native");
    EXPECT_EQ(choice(8, "reduce", 64 << 10), "native");
    EXPECT_EQ(choice(8, "reduce", 1 << 20), "direct");
    EXPECT_EQ(choice(5, "inclusive_scan", 8), "native");
    EXPECT_EQ(choice(2, "alltoallv", 0), "native");
    EXPECT_EQ(choice(64, "allreduce", 8), "direct");
    EXPECT_EQ(choice(65, "allreduce", 8), "native");
    EXPECT_EQ(choice(8, "allreduce", 8, {{"coll", "^direct"}}), "native");
}

TEST(GuestPlan, ListsAndRulesChooseBetweenTheMpiAndTenon) {
    const check::Cluster together{.ranks = 8, .is_guest = true};
    const check::Cluster apart{.ranks = 8, .nodes = 2, .is_guest = true};
    const Planned listed({{"barrier", "native"}, {"coll", "native"}}, together);
    for (const char* operation : some_operations) EXPECT_EQ(listed.choice(operation), "native") << operation;
    const Planned excluded({{"barrier", "^native"}, {"coll", "^native"}}, apart);
    EXPECT_EQ(excluded.choice("barrier"), "hierarchical");
    EXPECT_EQ(excluded.choice("allreduce"), "hierarchical");
    EXPECT_FALSE(excluded.whole.coll.may_delegate);

    const std::string rules = "allreduce bytes>4K: native; allreduce: doubling; barrier transport!=native: native";
    for (const check::Cluster& cluster : {together, apart}) {
        EXPECT_EQ(choice_under(rules, "allreduce", 4096, cluster), "doubling");
        EXPECT_EQ(choice_under(rules, "allreduce", 4097, cluster), "native");
    }
    EXPECT_EQ(choice_under(rules, "barrier", 0, together), "native");
    EXPECT_EQ(choice_under("barrier transport=native: tree", "barrier", 0, apart), "tree");
}

TEST(GuestPlan, TheMpiIsNeverAChild) {
    const check::Cluster cluster{.ranks = 8, .nodes = 2, .is_guest = true};
    const Planned planned({{"barrier", "hierarchical"}, {"coll", "hierarchical"}}, cluster);
    ASSERT_GT(planned.whole.all().size(), 2U);
    for (const Plan* plan : planned.whole.all()) EXPECT_FALSE(plan->may_delegate) << plan->explain();
    EXPECT_THAT(thrown_by<SettingError>(
                    [&] { Planned({{"coll", "hierarchical"}, {"coll_hierarchical_leaders", "native"}}, cluster); }),
                says("the leaders of hierarchical", "the MPI takes only whole calls"));
}

TEST(GuestPlan, NoOtherTeamGetsTheMpi) {
    const check::Cluster cluster{.ranks = 8, .nodes = 2};
    const Planned ruled({{"coll_rules", "*: native; barrier: native"}}, cluster);
    for (const char* operation : some_operations) EXPECT_NE(ruled.choice(operation), "native") << operation;
    EXPECT_THAT(ruled.whole.coll.fallbacks, ElementsAre(says("'native' cannot run", "only under `tenon mpi`")));
    for (const char* list : {"barrier", "coll"})
        EXPECT_THAT(thrown_by<SettingError>([&] { Planned({{list, "native"}}, cluster); }), says("only under"));
}

TEST(GuestPlan, AVendorsComponentMayDelegateOnlyForAGuest) {
    const Values values = {{"mca_component_path", test::built::faulty_modules}, {"coll", "delegating,ring"}};
    const Planned guest(values, {.is_guest = true});
    EXPECT_TRUE(guest.whole.coll.route(TENON_COLL_BROADCAST, 8).delegates);
    EXPECT_FALSE(guest.whole.coll.route(TENON_COLL_REDUCE, 8).delegates);
    const Planned other(values, {});
    EXPECT_EQ(other.choice("broadcast"), "ring");
    EXPECT_THAT(other.whole.coll.fallbacks, ElementsAre(says("'delegating' declined", "on a communicator")));
}

TEST(Groups, FollowNodesAndPackagesAndAreCutToSize) {
    const std::vector<Site> sites = {{5, 0}, {9, 0}, {5, 1}, {5, 0}, {9, 0}, {5, 0}};
    const Groups groups(sites, 2, false, true);
    EXPECT_THAT(groups.group_of, ElementsAre(0, 1, 2, 0, 1, 3));
    EXPECT_THAT(groups.leaders, ElementsAre(0, 1, 2, 5));
    EXPECT_THAT(groups.shape_of_leaders, testing::FieldsAre(testing::_, 4, 2, 3, 0, 0, 0));
    EXPECT_THAT(groups.shapes.front(), testing::FieldsAre(testing::_, 2, 1, 2, 0, 1, 0));
}

}  // namespace
}  // namespace tenon::framework
