// How a job starts, ends and fails.
#include "test/support/command.hpp"

#include <deque>

namespace tenon::test {
namespace {

using testing::_;
using testing::UnorderedElementsAre;

using Lifetime = CommandTest;

TEST_F(Lifetime, AProgramRunsAloneWithoutALauncher) {
    EXPECT_THAT(run({built::scenario, "hello"}), prints("0 of 1\n"));
}

TEST_F(Lifetime, ALauncherWithoutPmixIsAnErrorThatNamesTheFix) {
    environment["SLURM_NTASKS"] = "4";  // as in a batch script, outside srun
    EXPECT_THAT(run({built::scenario, "hello"}), prints("0 of 1\n"));
    environment["SLURM_STEP_NUM_TASKS"] = "4";
    EXPECT_THAT(run({built::scenario, "hello"}), exits(1, one_line("4 processes", "--mpi=pmix", "startup_alone"), ""));
    environment["TENON_MCA_startup_alone"] = "true";
    EXPECT_THAT(run({built::scenario, "hello"}), prints("0 of 1\n"));
}

TEST_F(Lifetime, TheVariablesOfAJobThatHasEndedGiveAClearError) {
    for (const std::string& line : lines_of(run(job(1) + Words{"env"}).output)) {
        if (line.starts_with("PMIX_")) environment[line.substr(0, line.find('='))] = line.substr(line.find('=') + 1);
    }
    EXPECT_THAT(run({built::scenario, "hello"}),
                exits(1, says("cannot reach the launcher's PMIx server", "PMIX_VERSION"), _));
}

TEST_F(Lifetime, ManyMoreRanksThanCpusJustWork) {
    const Result result = scenario(40, {"hello"});
    EXPECT_THAT(result, prints(says("39 of 40\n")));
    EXPECT_EQ(lines_of(result.output).size(), 40U);
}

TEST_F(Lifetime, AProcessMayHaveRuntimesInTurnAndSideBySide) {
    EXPECT_THAT(lines_of(scenario(2, {"twice"}).output), UnorderedElementsAre("0 of 2", "0 of 2", "1 of 2", "1 of 2"));
    EXPECT_THAT(scenario(2, {"side-by-side"}), prints("central dissemination 2 0\ncentral dissemination 2 0\n"));
}

TEST_F(Lifetime, ARankThatIsSlowToLeaveDoesNotBreakTheNextRuntime) {
    // PMIx leaks at each start-up, and suppressing that needs slow unwinding.
    environment["ASAN_OPTIONS"] = "detect_leaks=0";
    EXPECT_THAT(scenario(8, {"often"}), prints(""));
}

TEST_F(Lifetime, AScriptMayRunProgramsInTurn) {
    const Result result =
        run(job(2) + Words{"sh", "-c", R"("$0" hello && "$0" show barrier=central ?barrier)", built::scenario});
    EXPECT_THAT(lines_of(result.output), UnorderedElementsAre("0 of 2", "1 of 2", "central", "central")) << result;
}

TEST_F(Lifetime, AProgramThatARankStartsRunsAlone) {
    EXPECT_THAT(scenario(2, {"parent", built::scenario + " hello"}), prints("0 of 1\n"));
}

TEST_F(Lifetime, AServerThatNeverAnswersIsAnErrorInBoundedTime) {
    const std::string script = R"(kill -STOP $PPID; "$0" show startup_timeout=200ms; kill -CONT $PPID)";
    EXPECT_THAT(run(job(1) + Words{"sh", "-c", script, built::scenario}), exits(0, says("cannot reach", "TIMEOUT"), _));
}

TEST_F(Lifetime, SignalDispositionsAndMasksAreAsTheyWere) {
    EXPECT_THAT(scenario(2, {"signals", "own-handler"}), prints("unchanged\nunchanged\n"));
    EXPECT_THAT(scenario(2, {"signals"}, {"--mca", "task_overflow_report", "false"}), prints("unchanged\nunchanged\n"));
}

TEST_F(Lifetime, HandlesMayOutliveTheRuntime) {
    EXPECT_THAT(run({built::scenario, "outlive"}),
                exits(1, "5 7\nerror: send needs the Runtime, which has been destroyed\n", ""));
}

TEST_F(Lifetime, WhatNobodyCollectsIsReportedAndHangsNobody) {
    const Result result = scenario(2, {"lose-things"});
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(lines_of(result.errors),
                UnorderedElementsAre(says("exception from a task: unheard"), says("Call drain() first")));
}

TEST_F(Lifetime, TheLauncherEndsTheJobAndNamesTheFirstFailure) {
    EXPECT_THAT(scenario(3, {"fail", "kill", "barrier"}), exits(137, _, one_line("rank 2 was killed by signal 9")));
    EXPECT_THAT(scenario(3, {"fail", "throw", "drain"}),
                exits(1, says("error: planted"), says("rank 2 exited with status 1")));
    EXPECT_THAT(scenario(3, {"fail", "vanish", "memory"}),
                exits(1, _, says("rank 2 exited without shutting Tenon down")));
    EXPECT_THAT(scenario(2, {"exit-with-static-runtime"}), exits(3, _, says("rank 1 exited with status 3")));
}

TEST_F(Lifetime, AnUncaughtExceptionSpeaksFirst) {
    const Result result = scenario(3, {"fail", "terminate", "barrier"});
    EXPECT_THAT(result, exits(134, "", testing::ContainsRegex("nobody catches this.*rank 2 was killed by signal 6")));
}

TEST_F(Lifetime, TheRankAtFaultIsNamedAndHeardEvenIfItExitsLast) {
    for (const Words& options : {Words{}, Words{"--keep-going"}})
        EXPECT_THAT(scenario(3, {"unwind-slowly"}, options),
                    exits(9, says("the real cause"), "tenon: rank 2 exited with status 9\n"));
    EXPECT_THAT(run(shell_job(1, "kill -PIPE $$")), exits(141, "", one_line("signal 13")));
}

TEST_F(Lifetime, AnAbortEndsTheJobWithItsStatusAndMessage) {
    EXPECT_THAT(scenario(3, {"fail", "abort", "barrier"}),
                exits(5, _, "tenon: rank 2 aborted the job: out of <luck>\n"));
    EXPECT_THAT(run({built::scenario, "fail", "abort", "barrier"}), exits(5, "", one_line("out of <luck>")));
}

TEST_F(Lifetime, SurvivorsMayKeepGoing) {
    for (const auto& [how, status, cause] : {std::tuple("kill", 137, "without shutting"),
                                             {"abort", 5, "out of <luck>"},
                                             {"vanish", 1, "without shutting"},
                                             {"throw", 1, "exception"}}) {
        EXPECT_THAT(
            scenario(3, {"fail", how, "allreduce"}, {"--keep-going"}),
            exits(status, says(cause, "PeerFailed 2: rank 2 on ", "so rank 0 ", "so rank 1 "), one_line("rank 2 ")));
    }
}

TEST_F(Lifetime, EveryKindOfWaitEndsWhenAPeerDiesUnnoticedByTheLauncher) {
    for (const char* wait : {"barrier", "allreduce", "drain", "memory", "send", "poll", "large-send", "receive",
                             "probe", "receive-future", "receive-ready"}) {
        EXPECT_THAT(survivors_words({"fail", "kill", wait}),
                    one_line("PeerFailed 1: rank 1 on ", "without shutting Tenon down"))
            << wait;
    }
}

TEST_F(Lifetime, ARankThatLeavesBeforeACollectiveIsAFailureAndNotAHang) {
    for (const char* wait : {"barrier", "allreduce", "drain"}) {
        EXPECT_THAT(scenario(3, {"fail", "return", wait}),
                    exits(7, _, says("rank 2 on ", "without making a collective call", "rank 2 exited with status 7")));
    }
}

TEST_F(Lifetime, ARankThatReturnsAFailureEndsTheJobWhateverTheOthersWaitIn) {
    std::deque<Process> jobs;
    const auto begin = [&](const Words& options, const Words& arguments) {
        jobs.emplace_back(job(3, options) + Words{built::scenario} + arguments, environment, scratch.path(), "");
    };
    for (const char* wait : {"memory", "condition", "task", "receive", "receive-future"})
        begin({}, {"fail", "return", wait});
    begin({}, {"return-behind-chain"});
    begin({"--mca", "usage_summary", "text"}, {"fail", "return", "memory"});
    const Words by_messages = {"--mca", "mca_component_path", built::modules, "--mca", "transport", "postal"};
    begin(by_messages, {"return-behind-chain"});
    for (Process& one : jobs) EXPECT_THAT(one.finish(), exits(7, _, "tenon: rank 2 exited with status 7\n"));
    EXPECT_THAT(scenario(3, {"fail", "return", "gets"}, by_messages), exits(7, _, says("rank 2 exited with status 7")));
    EXPECT_THAT(scenario(3, {"fail", "return", "poll"}), exits(7, _, "tenon: rank 2 exited with status 7\n"));
}

TEST_F(Lifetime, ARankGivesUpItsUnfinishedWorkOnlyWhenTheWholeJobIsBlocked) {
    std::deque<Process> blocked;
    std::deque<Process> late;
    for (const char* work : {"barrier", "task"})
        blocked.emplace_back(job(3) + Words{built::scenario, "return-behind-chain", work}, environment, scratch.path(),
                             "");
    for (const char* how : {"polls", "thread"})
        late.emplace_back(job(2) + Words{built::scenario, "come-late", how}, environment, scratch.path(), "");
    for (Process& one : blocked)
        EXPECT_THAT(one.finish(), exits(7, _, says("has given up its unfinished", "rank 2 exited with status 7")));
    for (Process& one : late) EXPECT_THAT(one.finish(), prints(""));
}

TEST_F(Lifetime, ARankThatHasStoppedWaitingStillServesTheOthers) {
    environment["LSAN_OPTIONS"] += ":fast_unwind_on_malloc=0";  // to see that a leak is PMIx's
    const Result result =
        scenario(2, {"wait-for-file"}, {"--mca", "mca_component_path", built::modules, "--mca", "transport", "postal"});
    EXPECT_THAT(result, prints(_));
    EXPECT_THAT(lines_of(result.output), UnorderedElementsAre("41", "2", "2"));
}

TEST_F(Lifetime, TheDestructorWaitsForARankThatIsBusy) {
    std::deque<Process> jobs;
    for (const char* how : {"sleep", "compute-and-poll", "task"})
        jobs.emplace_back(job(2) + Words{built::scenario, "work-for-long", how}, environment, scratch.path(), "");
    for (Process& one : jobs) EXPECT_THAT(one.finish(), prints("there\nthere\n"));
}

TEST_F(Lifetime, APendingBarrierIsCancelledWhenTheJobFails) {
    const Result result = run(job(2, {"--mca", "mca_component_path", built::modules, "--mca", "barrier", "vendor"}) +
                              Words{"sh", "-c", "\"$0\" fail throw barrier; true", built::scenario});
    EXPECT_THAT(result,
                exits(0, says("PeerFailed 1: ", "because of an exception"), one_line("barrier_vendor: cancelled")));
}

TEST_F(Lifetime, UnwindingWaitsForNoTask) {
    EXPECT_THAT(run({built::scenario, "throw-beside-endless-task"}), exits(1, "error: planted\n", _));
}

TEST_F(Lifetime, ARankThatNeverStartsTenonEndsTheJob) {
    const auto with_rank_1 = [&](const std::string& command, const Words& options) {
        const std::string script = "[ $PMIX_RANK = 0 ] || exec " + command + "; exec \"$0\" hello";
        return run(job(2, options) + Words{"sh", "-c", script, built::scenario});
    };
    EXPECT_THAT(with_rank_1("true", {}), exits(1, _, says("rank 1 exited without starting Tenon")));
    EXPECT_THAT(with_rank_1("true", {"--keep-going"}), exits(1, says("rank 1 on ", "has failed"), _));
    // The limit also covers rank 0's own connection to the launcher.
    EXPECT_THAT(with_rank_1("sleep 100", {"--mca", "startup_timeout", "3s"}),
                exits(1, says("after 3s", "startup_timeout"), _));
}

TEST_F(Lifetime, AJobRunsUnderOpenMpisLauncher) {
    const std::optional<Words> launcher = mpirun(3);
    if (!launcher) GTEST_SKIP() << "it needs mpirun.openmpi and a network namespace";
    environment["TENON_MCA_barier"] = "1";
    const Result result = run(*launcher + Words{built::scenario, "hello"});
    EXPECT_THAT(result, exits(0, _, one_line("'barier'")));
    EXPECT_THAT(lines_of(result.output), UnorderedElementsAre("0 of 3", "1 of 3", "2 of 3"));
    EXPECT_THAT(run(*launcher + Words{built::scenario, "fail", "abort", "barrier"}),
                exits(5, _, says("out of <luck>")));
}

}  // namespace
}  // namespace tenon::test
