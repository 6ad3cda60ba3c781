// Live experiments and the usage summary.
#include "test/support/command.hpp"

#include <nlohmann/json.hpp>

#include <csignal>

namespace tenon::test {
namespace {

using testing::_;

class Experiments : public CommandTest {
protected:
    Experiments() {
        environment["TENON_MCA_mca_component_path"] = built::modules;
        environment["TENON_MCA_experiment_block_time"] = "10ms";
        environment["TENON_MCA_experiment_log"] = "log";
        environment["TENON_MCA_experiment_guard"] = "0";
    }

    static auto is_right_on(int ranks) {
        return testing::ResultOf(lines_of,
                                 testing::AllOf(testing::SizeIs(ranks), testing::Each(testing::StartsWith("right"))));
    }
};

TEST_F(Experiments, TheNormalBarrierBeatsASlowedOneAndTheJobsResultsStayRight) {
    const Words sides = {"--mca", "experiment_a", "barrier=slow",
                         "--mca", "experiment_b", "barrier=tree barrier_tree_radix=2"};
    EXPECT_THAT(scenario(2, {"iterate", "log", "121"}, sides),
                exits(0, "right with slow,tree\nright with slow,tree\n", one_line("tenon ab --from")));
    EXPECT_THAT(tenon({"ab", "--from", "log", "--write", "won.conf"}),
                prints(says("each collective call", "verdict: b")));
    EXPECT_THAT(read(scratch / "won.conf"), says("\nbarrier += tree\nbarrier_tree_radix = 2\n"));
}

TEST_F(Experiments, AllTeamsSwitchBarriersAndRulesInStepOnEveryKindOfTransport) {
    scratch.write("b.conf", "barrier = central\ncoll_rules = allreduce bytes<1K: ring; allreduce: doubling\n");
    for (const char* transport : {"shm", "postal"}) {
        const Result result = scenario(5, {"iterate", "-", "200"},
                                       {"--mca", "experiment_b", "@b.conf", "--mca", "experiment_block_time", "100us",
                                        "--mca", "transport", transport, "--mca", "usage_summary", "text"});
        EXPECT_THAT(result, exits(0, is_right_on(5), says("barrier central", "barrier dissemination", "coll ring")));
    }
}

TEST_F(Experiments, OnRequestTheJobKeepsTheWinner) {
    const Result result = scenario(2, {"iterate", "-", "30000"},
                                   {"--mca", "experiment_b", "barrier=slow", "--mca", "experiment_keep_winner", "true",
                                    "--mca", "usage_summary", "json", "--mca", "usage_file", "usage"});
    EXPECT_THAT(result, exits(0, is_right_on(2), says("the job stays with a: the current settings")));
    EXPECT_THAT(tenon({"ab", "--from", "log"}), prints(says("verdict: a")));
}

TEST_F(Experiments, AJobThatIsKilledHasLoggedItsBlocksAndTheNextOneAddsToThem) {
    const Words side = {"--mca", "experiment_b", "barrier=slow"};
    Process killed = start(job(2, side) + Words{built::scenario, "iterate", "never", "1"});
    ASSERT_TRUE(eventually([&] { return lines_of(read(scratch / "log")).size() >= 7; }));
    ::kill(killed.id(), SIGTERM);
    EXPECT_NE(killed.finish().status, 0);
    const auto pairs = [&] {
        return nlohmann::json::parse(tenon({"ab", "--from", "log", "--json"}).output)["pairs"].get<int>();
    };
    const int before = pairs();
    EXPECT_GE(before, 3);
    EXPECT_EQ(scenario(2, {"iterate", "log", std::to_string(2 * before + 20)}, side).status, 0);
    EXPECT_GT(pairs(), before + 5);
}

TEST_F(Experiments, BlocksAreSizedAnewWhenTheJobSlowsDown) {
    EXPECT_THAT(scenario(2, {"slow-down", "log"},
                         {"--mca", "experiment_b", "barrier=tree", "--mca", "experiment_block_time", "40ms"}),
                exits(0, "", one_line("of the job's time")));
}

TEST_F(Experiments, AUsersOwnExperimentGivesWayOnlyToAStrongerSetting) {
    environment["TENON_MCA_experiment_b"] = "barrier=tree";
    environment["TENON_MCA_barrier"] = "central";
    EXPECT_THAT(scenario(2, {"barriers", "1"}).output, says("with central,tree"));
    EXPECT_THAT(scenario(2, {"barriers", "1"}, {"--mca", "barrier", "central"}),
                exits(0, says("with central and"), one_line("the user has set", "(command line)")));
}

TEST_F(Experiments, AJobWhoseCallsAreAllOnOtherTeamsTakesPart) {
    environment["TENON_MCA_experiment_a"] = "barrier=slow";
    environment["TENON_MCA_experiment_b"] = "barrier=tree";
    for (const char* team : {"copy", "workers"}) {
        scratch.write("log", "");
        EXPECT_THAT(scenario(3, {"apart-from-world", team, "log"}), exits(0, "", says("pairs of blocks"))) << team;
        EXPECT_GE(nlohmann::json::parse(tenon({"ab", "--from", "log", "--json"}).output)["pairs"], 10) << team;
    }
}

TEST_F(Experiments, ATeamThatSharesNoRankWithTheLeadingOneFollowsIt) {
    EXPECT_EQ(scenario(4, {"apart-from-world", "grid", "log"},
                       {"--mca", "experiment_a", "barrier=central", "--mca", "experiment_b", "barrier=tree", "--mca",
                        "usage_summary", "json", "--mca", "usage_file", "usage"})
                  .status,
              0);
    const auto usage = nlohmann::json::parse(read(scratch / "usage"));
    std::map<std::string, int> calls;
    for (const auto& row : usage["operations"]) calls[row["component"]] = row["calls"];
    EXPECT_GT(std::min(calls["central"], calls["tree"]), 4) << "the world's one barrier makes four calls";
}

TEST_F(Experiments, AFileWithAWrongSideFailsItsCheck) {
    scratch.write("x.conf", "experiment_b = transport=shm\n");
    EXPECT_THAT(tenon({"info", "--check", "x.conf"}), exits(2, _, one_line("cannot change while a job runs")));
}

TEST_F(Experiments, AUsersOwnExperimentThatIsWrongGetsOneWarningAndTheJobRuns) {
    for (const auto& [side, message] : {std::pair("barier=tree", "Did you mean 'barrier'?"),
                                        {"barrier=tre", "'tree'"},
                                        {"transport=shm", "cannot change while a job runs"},
                                        {"coll_check=true", "cannot change"},
                                        {"tree", "Write NAME=VALUE"},
                                        {"@none", "/none': No such file"}}) {
        EXPECT_THAT(scenario(2, {"hello"}, {"--mca", "experiment_a", side}),
                    exits(0, says("1 of 2"), one_line("runs without its experiment", message)))
            << side;
    }
    EXPECT_THAT(scenario(2, {"hello"}, {"--mca", "experiment_a", "barrier=tree", "--mca", "experiment_log", "no/log"}),
                exits(0, says("1 of 2"), one_line("experiment_log", "No such file")));
    EXPECT_THAT(scenario(2, {"hello"}, {"--mca", "experiment_a", "barrier=tree"}),
                exits(0, _, one_line("no pair of blocks")));
}

using UsageSummary = CommandTest;

TEST_F(UsageSummary, ItAddsUpAllRanksByOperationAndComponentAndNamesTheFallbacks) {
    const Words settings = {"--mca",
                            "mca_component_path",
                            built::modules,
                            "--mca",
                            "barrier",
                            "vendor,tree",
                            "--mca",
                            "barrier_vendor_no_card_on",
                            "2",
                            "--mca",
                            "coll",
                            "ring"};
    EXPECT_EQ(scenario(4, {"iterate", "-", "10"},
                       settings + Words{"--mca", "usage_summary", "json", "--mca", "usage_file", "usage"})
                  .status,
              0);
    const auto usage = nlohmann::json::parse(read(scratch / "usage"));
    std::map<std::string, nlohmann::json> rows;
    for (const auto& row : usage["operations"])
        rows[row["operation"].get<std::string>() + ' ' + row["component"].get<std::string>()] = row;
    EXPECT_EQ(rows["barrier tree"]["calls"], 4 * 10 + 2 * 10);
    EXPECT_EQ(rows["barrier vendor"]["calls"], 2 * 10);
    EXPECT_EQ(rows["allreduce ring"]["calls"], 4 * 20);
    EXPECT_EQ(rows["allreduce ring"]["bytes"], 4 * (10 * sizeof(int) + (8 * 3 + 2 * 5000) * sizeof(long)));
    EXPECT_GT(rows["allreduce ring"]["seconds"], 0);
    EXPECT_GT(rows["send shm"]["calls"], 0);
    EXPECT_THAT(usage["fallbacks"].dump(), says("'vendor' declined (on rank 2, no card was found)"));

    EXPECT_THAT(
        tenon({"bench", "--mca", "usage_summary", "text", "--mca", "mca_component_path", built::modules, "--mca",
               "transport", "strict", "--samples", "7", "put_flushed_1MiB", "spawn", "named_allreduces_1KiB"}),
        exits(0, _, says("usage of 2 ranks", "transport strict", "scheduler steal", "pacer priority", "% hits")));
    EXPECT_THAT(scenario(1, {"hello"}, {"--mca", "usage_file", "no/file"}),
                exits(2, says("usage_file", "No such file"), _));

    const Words to_output = {"--mca", "usage_summary", "json", "--mca", "usage_file", "/dev/stdout"};
    const Words redirected = {"sh", "-c", R"(echo before >kept; exec "$0" hello >>kept)", built::scenario};
    EXPECT_EQ(run(job(1, to_output) + redirected).status, 0);
    EXPECT_THAT(read(scratch / "kept"), says("before", R"({"format":1,"ranks":1,)"));
}

}  // namespace
}  // namespace tenon::test
