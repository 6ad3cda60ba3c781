#include "test/support/command.hpp"

#include <nlohmann/json.hpp>

namespace tenon::test {
namespace {

using Json = nlohmann::json;
using testing::_;

class PacerJobs : public CommandTest {
protected:
    /// Runs the `overtake` scenario. Returns how many bytes of the slow tensor were reduced after rank 0 submitted the
    /// urgent tensor, and before the urgent tensor's chunk ended.
    long bytes_before_urgent(const Words& options) const {
        const Result result = scenario(
            2, {"overtake"}, Words{"--mca", "trace_file", "trace.json", "--mca", "pacer_chunk_size", "4K"} + options);
        EXPECT_THAT(result, prints(_));
        const Json trace = Json::parse(read(scratch / "trace.json"));
        long bytes = -std::stol(result.output);
        for (const Json& event : trace["traceEvents"]) {
            if (event["name"] != "chunk" || event["pid"] != 0 || event["ph"] != "e") continue;
            if (event["args"]["tensors"] == Json::array({"\"urgent\"\uFFFD"})) return bytes;
            bytes += event["args"]["bytes"].get<long>();
        }
        ADD_FAILURE() << "the urgent tensor is not in the trace";
        return 0;
    }
};

TEST_F(PacerJobs, ALateUrgentTensorOvertakesWithinOneWindow) {
    EXPECT_LE(bytes_before_urgent({"--mca", "pacer_priority_window", "0"}), 4096);
    EXPECT_LE(bytes_before_urgent({}), 2 * 4096);
    EXPECT_THAT(bytes_before_urgent({"--mca", "pacer_priority_window", "32K"}),
                testing::AllOf(testing::Ge(6 * 4096), testing::Le(8 * 4096)));
}

TEST_F(PacerJobs, AReportSaysWhoLacksWhatBeforeTheStallError) {
    const Words limits = {"--mca", "stall_warning", is_sanitized ? "2s" : "600ms",
                          "--mca", "stall_timeout", is_sanitized ? "4s" : "1200ms"};
    const auto report = testing::AnyOf(says("Not submitted: 'usual0' by rank 2; 'usual1' by rank 2;"),
                                       says("Not submitted: 'odd0' by ranks 0-1;"));
    EXPECT_THAT(scenario(3, {"submit-unlike"}, limits),
                exits(1, AllOf(says("error: stall_timeout"), report),
                      AllOf(report, says("3 more are pending", "waiting in allreduce 'odd0'",
                                         "waiting in allreduce 'usual0'"))));
    EXPECT_THAT(scenario(2, {"submit-unlike", "0"}, limits), exits(1, _, says("'odd0' by rank 0")));
}

// The submissions of ranks 5 and 6 travel through rank 4.
TEST_F(PacerJobs, AReportDoesNotBlameTheRanksBelowASilentOneInTheTree) {
    EXPECT_THAT(scenario(7, {"submit-without", "4"}, {"--mca", "stall_timeout", is_sanitized ? "6s" : "3s"}),
                exits(1, says("Not submitted: 'w' by rank 4."), _));
}

TEST_F(PacerJobs, TensorsThatNobodyMatchesFailTheJobAndDoNotHoldUpTheShutdown) {
    EXPECT_THAT(scenario(2, {"leave-unmatched"}),
                exits(1, "", says("'of 0' has failed", "'of 1' has failed", "without submitting")));
}

TEST_F(PacerJobs, FinishedTensorsAndDroppedTeamsLeaveNothing) {
    if (is_sanitized) GTEST_SKIP() << "a sanitizer keeps what is freed";
    const Result result = scenario(2, {"many-names"});
    ASSERT_THAT(result, prints(_));
    EXPECT_LT(std::stol(result.output), 1024);
}

TEST_F(PacerJobs, TheChoiceIsShownAndContradictorySettingsAreRefused) {
    EXPECT_THAT(scenario(1, {"show", "?pacer"}), prints("priority\n"));
    EXPECT_THAT(scenario(1, {"show", "pacer=fifo", "mca_explain=1", "?pacer"}),
                exits(0, "fifo\n", says("pacer for the world team")));
    EXPECT_THAT(scenario(2, {"show", "pacer_reproducible=1", "pacer_compression=bf16"}),
                exits(2, says("exclude each other"), _));
}

TEST_F(PacerJobs, TrainingLowersTheLossAndMatchesOneRank) {
    const Words train = {built::train, "--steps", is_sanitized ? "12" : "40"};
    for (const Words& options : {Words{"--mca", "pacer_chunk_size", "4K"}, Words{"--mca", "pacer", "fifo"}})
        EXPECT_THAT(run(job(3, options) + train), prints(says("the loss has fallen", "weights match")));
    // Under `fifo` no tensors share a chunk, so the rounding does not depend on timing.
    EXPECT_THAT(run(job(4, {"--mca", "pacer_compression", "bf16", "--mca", "pacer", "fifo"}) + train),
                exits(1, says("the loss has fallen", "DIFFER"), _));
}

TEST_F(PacerJobs, TheReplaysHaveThePublishedNumbersOfParameters) {
    EXPECT_THAT(run({built::replay, "vgg16"}), prints(says("138357544 parameters")));
    EXPECT_THAT(run({built::replay, "resnet50"}), prints(says("25557032 parameters")));
    EXPECT_THAT(run(job(2) + Words{built::replay, "resnet50", "0.01", "100", "1"}), prints(says("bound")));
}

}  // namespace
}  // namespace tenon::test
