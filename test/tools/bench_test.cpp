#include "test/support/command.hpp"

#include <nlohmann/json.hpp>

namespace tenon::test {
namespace {

using Bench = CommandTest;

TEST_F(Bench, TheCachesAreTimedSideBySide) {
    if (is_sanitized) GTEST_SKIP() << "the sanitizer makes mlock do nothing";
    const auto results = nlohmann::json::parse(tenon({"bench", "--compare-rcaches", "--json"}).output).at("results");
    EXPECT_EQ(results.size(), 12);
    EXPECT_EQ(results[0]["name"], results[1]["name"]);
    EXPECT_EQ(results[0]["component"], "interval");
    EXPECT_EQ(results[1]["component"], "none");
}

TEST_F(Bench, ASimulationIsLabelledAndRefusesWhatDoesNotFit) {
    EXPECT_THAT(tenon({"bench", "--simulate", "-n", "96", "--nodes", "8", "barrier", "allreduce_8B"}),
                prints(says("simulated, not measured", "allreduce_8B            hierarchical")));
    EXPECT_THAT(tenon({"bench", "--simulate", "-n", "4096", "alltoall_1MiB"}),
                exits(2, testing::_, one_line("takes about")));
    EXPECT_THAT(tenon({"bench", "--simulate", "get"}), exits(2, "", one_line("can be simulated")));
    EXPECT_THAT(tenon({"bench", "--symmetric", "alltoall_1KiB"}), prints(says("symmetric memory", "alltoall_1KiB")));
}

TEST_F(Bench, StartsItsOwnJobOrJoinsOneAndSaysWhatRan) {
    const auto report = nlohmann::json::parse(tenon({"bench", "--ranks", "3", "--samples", "9", "--sample-time",
                                                     "300us", "--json", "--mca", "barrier", "central"})
                                                  .output);
    EXPECT_EQ(report["ranks"], 3);
    EXPECT_EQ(report["selected"]["barrier"].dump(), R"(["central"])");
    EXPECT_THAT(report["results"].dump(),
                says("message_round_trip_8B", "send_exchange_1MiB", "named_allreduces_1KiB", "put_64_buffers"));
    for (const auto& row : report["results"]) {
        const std::vector<double> rising = {0, row["min"], row["nanoseconds"], row["p90"], row["p99"], row["max"]};
        EXPECT_TRUE(rising[1] > 0 && std::ranges::is_sorted(rising)) << row;
    }
    EXPECT_THAT(
        run(job(2) + Words{built::tenon, "bench", "--mca", "barrier", "central", "get"}),
        prints(testing::AllOf(says("ranks 2", "barrier central", "get_8B", "get_1MiB"), testing::Not(says("put")))));
    EXPECT_THAT(tenon({"bench", "barier"}), exits(2, "", one_line("Did you mean 'barrier'?")));
}

TEST_F(Bench, ASweepComesAsCsvAndANameMayEndInAnySize) {
    const Result result =
        tenon({"bench", "--csv", "--sizes", "512..2K,24", "--exact", "allgather", "get_2MiB", "--samples", "7"});
    EXPECT_THAT(
        lines_of(result.output),
        testing::ElementsAre("name,nanoseconds,min,p90,p99,max,bytes,samples,repeats",
                             testing::MatchesRegex("get_2MiB(,[0-9.]+){5},2097152,7,[0-9]+"), says("allgather_512B,"),
                             says("allgather_1KiB,"), says("allgather_2KiB,"), says("allgather_24B,")));
    for (const char* sizes : {"7", "0", "2G", "4K..8", "x"})
        EXPECT_THAT(tenon({"bench", "--sizes", sizes}), exits(2, "", one_line("'")));
}

}  // namespace
}  // namespace tenon::test
