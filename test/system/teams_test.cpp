// Tests of teams and collectives that must observe a whole job from outside.
#include "test/support/command.hpp"

#include <nlohmann/json.hpp>

#include <cstdlib>
#include <map>

namespace tenon::test {
namespace {

using testing::_;

using TeamJobs = CommandTest;

TEST_F(TeamJobs, MakingAndDroppingTenThousandTeamsLeaksNothing) {
    // A sanitized build needs fewer teams, because LeakSanitizer finds a leak directly. The heap has room for about a
    // hundred teams.
    EXPECT_THAT(scenario(3, {"churn-teams", is_sanitized ? "500" : "10000"}, {"--mca", "memory_limit", "2M"}),
                prints("flat\nflat\nflat\n"));
}

TEST_F(TeamJobs, ARankThatDropsATeamBeforeItsCollectiveIsAFailureAndNotAHang) {
    const Result result = scenario(3, {"desert-team"});
    EXPECT_THAT(lines_of(result.output), testing::Contains(says("PeerFailed 2: ", "has destroyed a team")).Times(3))
        << result;
}

TEST_F(TeamJobs, APolledHandleEndsWhenAPeerDies) {
    const std::string script = R"("$@" >>said; until [ -s said ]; do sleep 0.01; done)";
    std::ignore = run(job(2) + Words{"sh", "-c", script, "sh", built::scenario, "desert-team", "die"});
    EXPECT_THAT(read(scratch / "said"), one_line("PeerFailed 1: ", "without shutting Tenon down"));
}

TEST_F(TeamJobs, TheRuntimeFinishesADroppedBarrierBeforeItEnds) {
    EXPECT_THAT(scenario(5, {"leave-unfinished"}), prints("passed\n"));
}

TEST_F(TeamJobs, AnOperationThatNoListedComponentDoesIsAnError) {
    const Words vendor = {"--mca", "mca_component_path", built::modules, "--mca", "coll"};
    EXPECT_THAT(scenario(2, {"broadcast-then-reduce"}, vendor + Words{"herald"}),
                exits(2, says("7\n", "no coll component does allreduce", "coll = 'herald'"), _));
    EXPECT_THAT(lines_of(scenario(2, {"broadcast-then-reduce"}, vendor + Words{"herald,ring"}).output),
                testing::UnorderedElementsAre("7", "7", "14", "14"));
}

TEST_F(TeamJobs, ExplainShowsTheRoutesAndAFallbackIsReportedOnce) {
    const Words options = {"--mca", "coll_rules",           "reduce bytes>4K: ring; gather: direct",
                           "--mca", "transport_shm_inline", "false"};
    EXPECT_THAT(scenario(3, {"hello"}, options), exits(0, _, one_line("rule 'gather: direct'", "do not all map")));
    EXPECT_THAT(scenario(3, {"hello"}, options + Words{"--mca", "mca_explain", "1"}),
                exits(0, _, says("for reduce: doubling up to 4 KiB, then ring by rule 'reduce bytes>4K: ring'")));
}

TEST_F(TeamJobs, RanksThatReadDifferentRulesFailAtStartUp) {
    scratch.write("0/rules", "reduce bytes>8: ring");
    scratch.write("1/rules", "reduce bytes>9: ring");
    const std::string script = R"(TENON_LAUNCH_DIR=$PWD/$PMIX_RANK TENON_MCA_coll_rules_file=rules exec "$0" hello)";
    EXPECT_THAT(run(job(2) + Words{"sh", "-c", script, built::scenario}),
                exits(2, says("choose different", "coll_rules_file"), _));
    scratch.write("0/rules", "allreduce: hierarchical");
    for (const char* rank : {"1", "2", "3"}) scratch.write(rank + std::string("/rules"), "allreduce: ring");
    EXPECT_THAT(
        run(job(4, {"--mca", "coll_hierarchical_largest_group", "2"}) + Words{"sh", "-c", script, built::scenario}),
        exits(2, AllOf(says("choose different", "coll_rules_file"), Not(says("faulty"))), _));
}

TEST_F(TeamJobs, ADisagreementThatNoCallThrowsFailsTheJob) {
    for (const char* team : {"world", "dropped", "kept"}) {
        for (const char* how : {"roots", "extra", "dropped-future", "dropped-coroutine"}) {
            EXPECT_THAT(scenario(3, {"disagree-at-last", how, team}, {"--mca", "coll", "doubling"}),
                        exits(1, "", says("the job will fail", "the ranks disagree")))
                << how << " on " << team;
        }
    }
    EXPECT_THAT(scenario(3, {"disagree-at-last", "dropped-name", "world"}),
                exits(1, "", says("the job will fail", "'w'")));
    EXPECT_THAT(scenario(3, {"disagree-at-last", "deserted-future", "world"}),
                exits(1, "", says("without making a collective call")));
}

TEST_F(TeamJobs, ADisagreementInTheLastCallShowsBothSidesAndABrokenWorldStillEnds) {
    EXPECT_THAT(scenario(3, {"disagree-at-last", "roots", "world"}, {"--mca", "coll", "doubling"}),
                exits(1, "", says("the ranks disagree", "from rank")));
    const Result result = scenario(3, {"break-world"});
    EXPECT_THAT(result, exits(1, says("the world team cannot go on"), _));
    EXPECT_THAT(lines_of(result.errors), testing::ElementsAre(says("nobody collected"), says("exited with status 1")));
}

TEST_F(TeamJobs, RanksThatHaveAllCaughtADisagreementChooseTheirOwnStatus) {
    for (const char* summary : {"off", "text"}) {
        EXPECT_THAT(scenario(3, {"catch-at-last"}, {"--mca", "usage_summary", summary}),
                    exits(0, says("the ranks disagree"), testing::Not(says("fail"))));
    }
}

TEST_F(TeamJobs, WhatAnotherTeamHasReleasedCanBeAllocatedAndAFullHeapStopsNoCollective) {
    EXPECT_THAT(scenario(6, {"fill-in-turn"}), prints(""));
}

TEST_F(TeamJobs, GathervAndScattervSendFewMessagesForEachRankAndAreNamedInTheSummaryAndTheTrace) {
    const Words reports = {"--mca", "usage_summary", "json",       "--mca", "usage_file",
                           "usage", "--mca",         "trace_file", "trace"};
    ASSERT_THAT(scenario(8, {"gather-and-scatter"}, reports), prints(""));
    const auto usage = nlohmann::json::parse(read(scratch / "usage"));
    std::map<std::string, nlohmann::json> rows;
    for (const auto& row : usage["operations"]) rows[row["operation"].get<std::string>()] = row;
    for (const char* call : {"gatherv", "scatterv"}) {
        EXPECT_EQ(rows[call]["calls"], 100 * 8);
        EXPECT_EQ(rows[call]["bytes"], 100 * 28 * sizeof(std::uint64_t));
    }
    // A round takes 5 messages for each of 7 ranks. Each call that is slow adds a probe from each of the 8.
    EXPECT_LT(rows["send"]["calls"], 100 * (5 * 7 + 2 * 8) + 1000);
    EXPECT_THAT(read(scratch / "trace"), says("\"gatherv\"", "\"scatterv\"", "\"broadcast_object\""));
}

TEST_F(TeamJobs, CountsMayBeAboveTwoToThe32) {
    if (std::getenv("TENON_TEST_HUGE") == nullptr) GTEST_SKIP() << "it takes 14 GiB; set TENON_TEST_HUGE";
    for (const char* component : {"direct", "doubling", "ring", "hierarchical"}) {
        EXPECT_THAT(scenario(2, {"move-huge"}, {"--mca", "coll", component}), prints("right\nright\n")) << component;
    }
}

using Heat = CommandTest;

TEST_F(Heat, EqualsASerialRunOnAnyGrid) {
    const Words small = {built::heat, "--size", "37", "--steps", "60"};
    // The expected mean comes from an independent computation.
    const auto is_right = prints(says("mean 6.58795 degrees", "every cell equals"));
    for (const int ranks : {1, 2, 6, 7}) EXPECT_THAT(run(job(ranks) + small), is_right) << ranks;
    for (const int ranks : {1, 2, 6, 9})
        EXPECT_THAT(run(job(ranks) + small + Words{"--halo", "send"}), is_right) << ranks;
    EXPECT_THAT(run(job(4, {"--mca", "send_eager_size", "0"}) + small + Words{"--halo", "send"}), is_right);
    EXPECT_THAT(run(job(1) + small + Words{"--halo", "get"}), exits(2, "", says("--halo put|send")));
    EXPECT_THAT(run(job(4, {"--mca", "mca_component_path", built::modules, "--mca", "transport", "tardy"}) + small),
                is_right);
    EXPECT_THAT(run(job(2) + Words{built::heat, "--size", "x"}), exits(2, "", says("usage")));
    EXPECT_THAT(run(job(3) + Words{built::heat, "--size", "2"}), exits(2, "", says("at least 3")));
}

}  // namespace
}  // namespace tenon::test
