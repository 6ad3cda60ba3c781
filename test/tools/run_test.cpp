#include "test/support/command.hpp"

#include <csignal>

namespace tenon::test {
namespace {

using testing::_;
using testing::Each;
using testing::UnorderedElementsAre;

class Launcher : public CommandTest {
protected:
    static Words shell_job(int ranks, const std::string& script, const Words& options = {}) {
        return job(ranks, options) + Words{"sh", "-c", script};
    }

    /// The job, as the middle of a shell command.
    [[nodiscard]] Result in_shell(const std::string& command, const Words& the_job) const {
        return run(Words{"sh", "-c", command, "sh"} + the_job);
    }
};

TEST_F(Launcher, ArgumentsReachTheProgramUntouched) {
    EXPECT_THAT(run(job(1) + Words{"printf", "<%s>", "-n", "--mca", "", "[a,b]", "--", "a b", "$HOME", "--help"}),
                prints("<-n><--mca><><[a,b]><--><a b><$HOME><--help>"));
    EXPECT_THAT(tenon({"run", "-np", "2", "-mca", "barrier", "central", "--", "echo", "run"}), prints("run\nrun\n"));
}

TEST_F(Launcher, WrongUsageGetsOneLineAndStatusTwo) {
    scratch.write("data", "");
    std::filesystem::permissions(scratch.write("orphan.sh", "#!/no/such/shell\n"), std::filesystem::perms::owner_all);
    EXPECT_THAT(run(job(4) + Words{"no-such-program"}), exits(2, "", one_line("'no-such-program'", "PATH")));
    EXPECT_THAT(run(job(4) + Words{"./data"}), exits(2, "", one_line("'./data'", "not executable")));
    EXPECT_THAT(run(job(4) + Words{"./home"}), exits(2, "", one_line("directory")));
    EXPECT_THAT(run(job(4) + Words{"orphan.sh"}), exits(2, "", one_line("interpreter")));
    EXPECT_THAT(run(job(4)), exits(2, "", one_line("program")));
    EXPECT_THAT(run(job(4, {"--frobnicate", "true"})), exits(2, "", one_line("--frobnicate")));
    EXPECT_THAT(run(job(4, {"--mca", "barrier"})), exits(2, "", one_line("--mca needs NAME VALUE")));
    EXPECT_THAT(run(job(4, {"--mca", "barrier=central", "true", "true"})), exits(2, "", one_line("two words")));
    EXPECT_THAT(tenon({"run", "--frobnicate", "3", "-n", "2", "true"}), exits(2, "", one_line("'--frobnicate'")));
    EXPECT_THAT(tenon({"run", "true"}), exits(2, "", one_line("required")));
    EXPECT_THAT(tenon({"rum"}), exits(2, "", one_line("Did you mean 'run'?")));
    for (const std::string count : {"0", "-1", "two", "2x", "4097"}) {
        EXPECT_THAT(tenon({"run", "-n", count, "true"}),
                    exits(2, "", one_line(count + "' is not a number from 1 to 4096")));
    }
}

TEST_F(Launcher, HelpAndVersionSucceed) {
    EXPECT_THAT(tenon({"--help"}), prints(says("run", "info", "bench")));
    EXPECT_THAT(tenon({"run", "--help"}), prints(says("--mca", "--tune", "-x")));
    EXPECT_THAT(tenon({"--version"}), prints("tenon " PACKAGE_VERSION "\n"));
}

TEST_F(Launcher, BothStreamsAreForwardedInWholeLinesWithNothingLost) {
    const Result result = run(shell_job(4, "yes \"$(printf '%0999d' $PMIX_RANK)\" | head -n 500; printf end >&2"));
    EXPECT_THAT(lines_of(result.output),
                testing::AllOf(testing::SizeIs(2000), Each(testing::MatchesRegex("0{998}[0-3]"))));
    EXPECT_EQ(result.errors, "endendendend");
}

TEST_F(Launcher, OnlyRankZeroReadsStandardInput) {
    EXPECT_THAT(lines_of(run(shell_job(2, "echo $PMIX_RANK:$(cat)"), "typed\n").output),
                UnorderedElementsAre("0:typed", "1:"));
}

TEST_F(Launcher, AReaderThatLeavesEndsTheJobAndAFullDiskIsAnError) {
    EXPECT_THAT(in_shell("\"$@\" | head -n 1", job(2) + Words{"yes"}), prints("y\n"));
    EXPECT_THAT(in_shell("\"$@\" >/dev/full", job(1) + Words{"echo", "lost"}), exits(1, "", one_line("No space left")));
    EXPECT_THAT(in_shell("\"$@\" <&- >&-", job(2) + Words{"echo", "nowhere"}), prints(""));
}

TEST_F(Launcher, VariablesAreForwardedFromOptionsAndFiles) {
    environment.erase("D");
    environment["A"] = std::to_string(1);
    scratch.write("tune.conf", "-x A -x B = 2 -x C=old\n");
    EXPECT_THAT(run(shell_job(1, "echo $A $B $C", {"--tune", "tune.conf", "-x", "C=a=b", "-x", "D"})),
                exits(0, "1 2 a=b\n", one_line("'D'", "not set")));
}

TEST_F(Launcher, AFailureEndsEvenRanksThatIgnoreSigtermAndTheirChildren) {
    const Result result = run(shell_job(3, R"(
        if [ $PMIX_RANK = 1 ]; then until [ -e ready0 ] && [ -e ready2 ]; do sleep 0.01; done; exit 42; fi
        trap '' TERM; sleep 1000 & echo $!; touch ready$PMIX_RANK; wait)"));
    EXPECT_THAT(result, exits(42, _, "tenon: rank 1 exited with status 42\n"));
    EXPECT_EQ(lines_of(result.output).size(), 2U);
    for (const std::string& child : lines_of(result.output))
        EXPECT_TRUE(eventually([&] { return has_ended(std::stoi(child)); }));
}

TEST_F(Launcher, SignalsArePassedOn) {
    Process launcher = start(shell_job(
        2, "trap 'echo usr1' USR1; trap 'echo term; exit 0' TERM; echo up; while :; do sleep 1 & wait; done"));
    const auto has_printed = [&](std::size_t lines) {
        return eventually([&] { return lines_of(launcher.output()).size() == lines; });
    };
    ASSERT_TRUE(has_printed(2));
    ::kill(launcher.id(), SIGUSR1);
    ASSERT_TRUE(has_printed(4));
    ::kill(launcher.id(), SIGTERM);
    EXPECT_THAT(launcher.finish(), exits(0, "up\nup\nusr1\nusr1\nterm\nterm\n", _));
}

TEST_F(Launcher, AfterARequestToEndASlowRankMayFinishSaving) {
    Process launcher =
        start(shell_job(2, "trap 'sleep $((2 * PMIX_RANK)); echo saved; exit 9' TERM; echo up; sleep 100 & wait"));
    ASSERT_TRUE(eventually([&] { return launcher.output() == "up\nup\n"; }));
    ::kill(launcher.id(), SIGTERM);
    EXPECT_THAT(launcher.finish(), exits(9, "up\nup\nsaved\nsaved\n", _));
}

TEST_F(Launcher, WhatRanksHaveStartedDiesWithAKilledLauncher) {
    Process launcher = start(shell_job(2, "sleep 1000 & echo $!; wait"));
    ASSERT_TRUE(eventually([&] { return lines_of(launcher.output()).size() == 2; }));
    ::kill(launcher.id(), SIGKILL);
    for (const std::string& child : lines_of(launcher.finish().output)) {
        EXPECT_TRUE(eventually([&] { return has_ended(std::stoi(child)); }));
    }
}

TEST_F(Launcher, AStalledReaderHidesNoFailureAndOutlastsNoRequestToEnd) {
    const std::string unread = R"(mkfifo unread; exec 3<>unread; exec "$@" >unread 2>errors)";
    Process launcher = start(Words{"sh", "-c", unread, "sh"} + shell_job(1, "timeout 0.3 yes; exit 3"));
    EXPECT_TRUE(eventually([&] { return read(scratch / "errors") == "tenon: rank 0 exited with status 3\n"; }));
    ::kill(launcher.id(), SIGTERM);
    EXPECT_EQ(launcher.finish().status, 143);
}

TEST_F(Launcher, OnATerminalRankZeroReadsItAndNothingStopsUnseen) {
    if (run({"sh", "-c", "script -qec true /dev/null"}).status != 0) GTEST_SKIP() << "it needs `script` and a terminal";
    scratch.write("rank.sh", "read -r name; echo hello $name; (read -r secret </dev/tty) 2>/dev/null || echo no tty");
    EXPECT_THAT(run({"script", "-qec", built::tenon + " run -n 1 sh rank.sh", "/dev/null"}, "world\n").output,
                says("hello world", "no tty"));
}

TEST_F(Launcher, ItWarnsWhenTheJobIsNotWhatItSeems) {
    EXPECT_THAT(run(job(2, {"--mca", "startup_alone", "1", "true"})), exits(0, "", says("job of one rank")));
}

TEST_F(Launcher, AJobForSeveralHostsGoesToTheClustersLauncher) {
    const std::string folder = scratch.folder("bin");
    environment["PATH"] = folder;
    const auto on = [&](const std::string& hosts) { return run(job(5, {"--hosts", hosts, built::scenario})); };
    EXPECT_THAT(on("a,b"), exits(2, "", one_line("prterun", "openmpi-bin")));
    for (const char* name : {"bin/prterun", "bin/srun"})
        std::filesystem::permissions(scratch.write(name, "#!/bin/sh\necho \"${0##*/} $*\"\n"),
                                     std::filesystem::perms::owner_all);
    EXPECT_THAT(on("a, b"), prints(says("prterun --host a:3,b:2 -n 5 ", "tenon become-rank")));
    EXPECT_THAT(on("a,b:4,c"), prints(says("--host a:1,b:4 ")));
    for (const char* hosts : {"", "a:2,b:2", "a:6", "a,a", "a:0", "-oProxyCommand", "a;b"})
        EXPECT_THAT(on(hosts), exits(2, "", one_line("--hosts"))) << hosts;

    environment["SLURM_JOB_NUM_NODES"] = std::to_string(4);
    EXPECT_THAT(run(job(3, {built::scenario})), prints(says("srun --mpi=pmix", "--ntasks=3", "--nodes=3")));
    EXPECT_THAT(on("a:4,b"), prints(says("srun", "--nodelist=a,a,a,a,b")));
    environment["SLURM_STEP_NUM_TASKS"] = std::to_string(4);
    EXPECT_THAT(run(job(2, {"/bin/echo", "here"})), prints("here\nhere\n"));
}

TEST_F(Launcher, AnInterruptGivesItsStatus) {
    Process launcher = start(job(2) + Words{built::scenario, "toil", "once-started"});
    ASSERT_TRUE(eventually([&] { return lines_of(launcher.output()).size() == 2; }));
    ::kill(launcher.id(), SIGINT);
    EXPECT_THAT(launcher.finish(), exits(130, _, ""));
}

TEST_F(Launcher, EachRankRunsOnTheShareThatIsReported) {
    const std::string script =
        "echo tenon: rank $PMIX_RANK runs on CPUs $(sed -n 's/Cpus_allowed_list://p' /proc/self/status)";
    for (const int ranks : {1, 2, 5}) {
        const Result result = run(shell_job(ranks, script, {"--report-bindings"}));
        EXPECT_THAT(
            lines_of(result.output),
            testing::AllOf(testing::SizeIs(ranks), testing::UnorderedElementsAreArray(lines_of(result.errors))));
    }
    const std::string mask = "grep Cpus_allowed_list /proc/self/status";
    const std::string inherited = run({"sh", "-c", mask}).output;
    EXPECT_THAT(run(shell_job(1, mask)), prints(inherited));
    EXPECT_THAT(run(shell_job(2, mask, {"--bind-to", "none"})), prints(inherited + inherited));
}

}  // namespace
}  // namespace tenon::test
