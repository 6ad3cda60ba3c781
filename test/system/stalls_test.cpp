#include "test/support/command.hpp"
#include "utils/process_status.hpp"

#include <algorithm>
#include <csignal>
#include <filesystem>

namespace tenon::test {
namespace {

using testing::_;
using testing::ElementsAre;
using testing::StartsWith;

class Stalls : public CommandTest {
protected:
    /// Runs the `straggle` scenario, in which some ranks stop themselves, and resumes them once the stall report has
    /// been printed. Expects the job to succeed, and returns the lines of its standard error.
    Words report_on(int ranks, const Words& straggling, const Words& options = {}) const {
        Process launcher = start(job(ranks, Words{"--mca", "stall_warning", warning} + options) +
                                 Words{built::scenario, "straggle"} + straggling);
        EXPECT_TRUE(eventually([&] { return testing::Value(launcher.errors(), says("handled")); }));
        ::kill(launcher.id(), SIGCONT);
        const Result result = launcher.finish();
        EXPECT_EQ(result.status, 0) << result;
        EXPECT_THAT(lines_of(result.output),
                    testing::Contains(testing::EndsWith("sum " + std::to_string(ranks * (ranks - 1) / 2)))
                        .Times(static_cast<std::size_t>(ranks)));
        return lines_of(result.errors);
    }

    const std::string warning = is_sanitized ? "2s" : "700ms";
};

TEST_F(Stalls, OneReportNamesTheStoppedRankAloneAndTheJobThenFinishes) {
    for (const char* barrier : {"dissemination", "tree", "central"}) {
        EXPECT_THAT(
            report_on(8, {"barrier", "5"}, {"--mca", "barrier", barrier}),
            ElementsAre(testing::MatchesRegex("tenon: stalled for " + warning +
                                              " in barrier 2 of the world team, round [12]. Not arrived: rank 5."),
                        says("rank 5 on ", "stopped"), says("21 sent, 24 handled")));
    }
}

TEST_F(Stalls, ARankThatHasLeftACollectiveHoldsNobodyUp) {
    environment["FI_PROVIDER"] = "tcp";
    environment["UCX_TLS"] = "tcp";
    const auto is_built = [](const std::string& name) {
        return name == "congested" || std::filesystem::exists(built::components + "/tenon_transport_" + name + ".so");
    };
    for (const char* transport : {"congested", "tcp", "ofi", "ucx"}) {
        if (!is_built(transport)) continue;
        for (const char* call : {"barrier", "broadcast", "allreduce"}) {
            Process launcher =
                start(job(7, {"--mca", "mca_component_path", built::modules, "--mca", "transport", transport}) +
                      Words{built::scenario, "stop-after", call});
            const auto all_have_stopped = [&] {
                const Words stopped = lines_of(launcher.output());
                return stopped.size() == 7 && std::ranges::all_of(stopped, [](const std::string& process) {
                           return utils::ProcessStatus::of(std::stoi(process)).value().is_stopped();
                       });
            };
            ASSERT_TRUE(eventually(all_have_stopped)) << call << " on " << transport << ":\n" << launcher.output();
            ::kill(launcher.id(), SIGCONT);
            EXPECT_THAT(launcher.finish(), prints(_));
        }
    }
}

TEST_F(Stalls, MissingRanksComeAsRangesForAnyKindOfCall) {
    EXPECT_THAT(report_on(6, {"future", "1", "2", "3", "5"}).at(0), says("barrier 2", "Not arrived: ranks 1-3,5."));
    EXPECT_THAT(report_on(3, {"drain", "0"}).at(0), says("drain", "Not arrived: rank 0."));
}

TEST_F(Stalls, ATeamAndAWaitForMemoryAreNamed) {
    EXPECT_THAT(report_on(4, {"team", "2", "1", "3"}).at(0),
                says("allreduce", "team of world ranks 0,2", "Not arrived: rank 2."));
    EXPECT_THAT(report_on(2, {"memory", "1"}),
                ElementsAre(says("rank 0 on ", "wait_until"), says("rank 1 on ", "stopped"), _));
}

TEST_F(Stalls, AProgramThatHoldsARankInsideACallDoesNotPutTheBlameOnAComponent) {
    // In the second job, that rank has first polled for more than half of the limit.
    for (const auto& [limit, delay] : {std::pair("1500ms", "0"), std::pair("4s", "2300")}) {
        std::filesystem::remove(scratch / "go");
        Process launcher =
            start(job(2, {"--mca", "stall_warning", limit}) + Words{built::scenario, "linger-in-operation", delay});
        EXPECT_TRUE(eventually([&] { return launcher.errors().find("stalled") != std::string::npos; }));
        scratch.write("go", "");
        EXPECT_THAT(launcher.finish(),
                    exits(0, "", AllOf(says("Rank 1 ", "reduction function"), Not(says("the fault is in")))));
    }
}

TEST_F(Stalls, AReportGoesThroughTheLauncher) {
    EXPECT_THAT(report_on(2, {"barrier", "1"}, {"--tag-output"}), testing::Each(testing::Not(StartsWith("["))));
}

TEST_F(Stalls, ATimeoutTurnsTheReportIntoAnError) {
    EXPECT_THAT(
        scenario(3, {"straggle", "barrier", "2"}, {"--mca", "stall_timeout", warning}),
        exits(3, says("Stalled: stall_timeout: stalled for ", "Not arrived: rank 2."), says("exited with status 3")));
}

TEST_F(Stalls, ATimeoutEndsTheJobEvenWhereNoRankExitsWithAnError) {
    const Words limit = {"--mca", "stall_timeout", warning};
    EXPECT_THAT(scenario(3, {"straggle", "shutdown", "1"}, limit),
                exits(1, _, says("stall_timeout", "the shutdown", "rank 1 on ")));
    EXPECT_THAT(scenario(3, {"straggle", "shrug", "1"}, limit), exits(1, _, one_line("stall_timeout")));
}

TEST_F(Stalls, TheLauncherReportsARankThatDoesNotStart) {
    const Words late = {"sh", "-c", "[ $PMIX_RANK != 1 ] || sleep 100; exec \"$0\" hello", built::scenario};
    EXPECT_THAT(
        lines_of(run(job(3, {"--mca", "stall_warning", warning, "--mca", "stall_timeout", is_sanitized ? "3s" : "1s"}) +
                     late)
                     .errors),
        ElementsAre("tenon: stalled for " + warning + " in the start-up. Not arrived: rank 1.",
                    says("stall_timeout", "rank 1.")));
}

TEST_F(Stalls, ALongWaitHidesNoLaterStall) {
    const Process launcher =
        start(job(3, {"--mca", "stall_warning", "500ms"}) + Words{built::scenario, "stall-twice", "1"});
    EXPECT_TRUE(
        eventually([&] { return testing::Value(launcher.errors(), says("in wait_until", "Not arrived: rank 2.")); }));
}

TEST_F(Stalls, AFutureWhoseCollectivesComeAndGoHasNotStalled) {
    EXPECT_THAT(
        scenario(2, {"get-for-long", is_sanitized ? "3" : "2"}, {"--mca", "stall_timeout", is_sanitized ? "2s" : "1s"}),
        prints(""));
}

TEST_F(Stalls, AJobThatGetsOnIsNeverReportedAndItsMemoryStaysFlat) {
    const Result result = scenario(3, {"soak", "4"}, {"--mca", "stall_timeout", "2s"});
    ASSERT_THAT(result, prints(one_line("KiB more")));
    if (!is_sanitized) {
        EXPECT_LT(std::stoi(result.output), 2048);
    }
}

}  // namespace
}  // namespace tenon::test
