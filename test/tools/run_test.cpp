#include "test/support/command.hpp"

#include <csignal>

namespace tenon::test {
namespace {

using testing::_;

using Launcher = CommandTest;

TEST_F(Launcher, ArgumentsReachTheProgramUntouched) {
    EXPECT_THAT(run(job(1) + Words{"printf", "<%s>", "-n", "--mca", "", "[a,b]", "--", "a b", "$HOME", "--help"}),
                prints("<-n><--mca><><[a,b]><--><a b><$HOME><--help>"));
    EXPECT_THAT(tenon({"run", "-np", "2", "-mca", "barrier", "central", "--", "echo", "run"}), prints("run\nrun\n"));
}

TEST_F(Launcher, SeveralProgramsAreOneJob) {
    using testing::UnorderedElementsAre;
    const Words programs = {"-n", "1", built::scenario, "hello", ":", "-np", "2", built::scenario, "hello"};
    for (const Words& launcher : {Words{built::tenon, "run"}, Words{built::tenon + "-oshrun"}})
        EXPECT_THAT(lines_of(run(launcher + programs).output), UnorderedElementsAre("0 of 3", "1 of 3", "2 of 3"));

    // The program's number, the rank in it, its size, its first rank, the number of programs, and the local rank.
    const Result places = run(job(1) + Words{built::pmix_tool, "place", ":", "-n", "2", built::pmix_tool, "place"});
    EXPECT_THAT(lines_of(places.output),
                UnorderedElementsAre("rank 0 0 0 1 0 2 0", "rank 1 1 0 2 1 2 1", "rank 2 1 1 2 1 2 2"))
        << places;
    EXPECT_THAT(run(job(1, {"--stdin", "1"}) + Words{"true", ":", "-n", "1", "sh", "-c", "cat; exit 3"}, "typed\n"),
                exits(3, "typed\n", one_line("rank 1 exited")));
}

TEST_F(Launcher, EachProgramHasItsOwnVariablesAndFolder) {
    std::filesystem::permissions(scratch.write("sub/show", "#!/bin/sh\necho $PMIX_RANK $A.$B.$C $(ls -d s*)"),
                                 std::filesystem::perms::owner_all);
    const auto are_shown = testing::UnorderedElementsAre("0 1..3 sub", "1 .2.3 show");
    EXPECT_THAT(lines_of(run(job(1, {"-x", "A=1", "-x", "C=3", "sub/show", ":", "-n", "1", "-x", "B=2", "-x", "C=3",
                                     "--wdir=sub", "./show"}))
                             .output),
                are_shown);
    EXPECT_THAT(lines_of(run({built::tenon + "-oshrun", "-genv", "C", "3", "-env", "A", "1", "-np", "1", "sub/show",
                              ":", "-wdir", "sub", "-x", "B=2", "-c", "1", "show"})
                             .output),
                are_shown);
}

TEST_F(Launcher, AColonIsAnArgumentBehindABackslash) {
    const Words command = {"-n", "1", "printf", "<%s>", "\\:", "\\\\:", "::", "a:", "\\"};
    for (const Words& launcher : {Words{built::tenon, "run"}, Words{built::tenon + "-oshrun"}}) {
        EXPECT_THAT(run(launcher + command), prints("<:><\\:><::><a:><\\>"));
        EXPECT_THAT(run(launcher + Words{"-n", "1", "cut", "-d", ":", "-f1"}), exits(2, "", one_line("write '\\:'")));
    }
}

TEST_F(Launcher, AWrongLaterProgramStartsNothing) {
    for (const auto& [rest, why] : std::vector<std::pair<Words, std::string>>{
             {{}, "-n N"},
             {{"true"}, "-n N"},
             {{"-n", "1"}, "program"},
             {{"-n", "1", "no-such-program"}, "'no-such-program'"},
             {{"-n", "1", "--wdir", "gone", "true"}, "'gone'"},
             {{"-n", "4096", "true"}, "at most 4096"},
             {{"-n", "1", "--mca", "barrier", "tree", "true"}, "--mca is for the whole job"},
             {{"--timeout=1s", "-n", "1", "true"}, "--timeout is for the whole job"},
             {{"-n", "1", "-x", "TENON_MCA_barrier=tree", "true"}, "Use --mca"},
             {{"-n", "1", "--hosts", "a", "true"}, "before every program"}})
        EXPECT_THAT(run(job(1, {"echo", "started", ":"}) + rest), exits(2, "", one_line(why)));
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
    EXPECT_THAT(tenon({"run", "true", ":", "-n", "1", "true"}), exits(2, "", one_line("-n N", "required")));
    EXPECT_THAT(tenon({"rum"}), exits(2, "", one_line("Did you mean 'run'?")));
    for (const std::string count : {"0", "-1", "two", "2x", "4097"}) {
        EXPECT_THAT(tenon({"run", "-n", count, "true"}),
                    exits(2, "", one_line(count + "' is not a number from 1 to 4096")));
    }
}

TEST_F(Launcher, HelpAndVersionSucceed) {
    EXPECT_THAT(tenon({"--help"}), prints(says("run", "ps", "info", "bench")));
    EXPECT_THAT(tenon({"run", "--help"}), prints(says("--mca", "--tune", "-x")));
    EXPECT_THAT(tenon({"--version"}), prints("tenon " PACKAGE_VERSION "\n"));
}

TEST_F(Launcher, HelpShowsTheOperandsAndPlainOptions) {
    const Result help = tenon({"run", "--help"});
    EXPECT_THAT(help, prints(says("Usage: tenon run [-n N] [OPTIONS] PROGRAM", "-n,--ranks,--np N",
                                  "--bind-to share|core|hwthread|package|numa|none\n", "Only with --debug-rank")));
    EXPECT_THAT(help.output, testing::Not(testing::ContainsRegex("Excludes:|Needs:|TEXT| [.]{3}")));
    EXPECT_THAT(tenon({"help", "run"}), prints(help.output));
    EXPECT_THAT(tenon({"help", "rum"}), exits(2, "", one_line("Did you mean 'run'?")));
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
    EXPECT_THAT(on("a:6"), prints(says("--host a:5 ")));
    EXPECT_THAT(on("a,b,a"), prints(says("--host a:3,b:2 ")));
    for (const char* hosts : {"", "a:2,b:2", "a:0", "-oProxyCommand", "a;b"})
        EXPECT_THAT(on(hosts), exits(2, "", one_line("--hosts"))) << hosts;

    EXPECT_THAT(run(job(2, {"--hosts", "a", "--xml", built::scenario})), exits(2, "", one_line("--xml", "prterun")));

    environment["SLURM_JOB_NUM_NODES"] = std::to_string(4);
    EXPECT_THAT(run(job(3, {built::scenario})), prints(says("srun --mpi=pmix", "--ntasks=3", "--nodes=3")));
    EXPECT_THAT(on("a:4,b"), prints(says("srun", "--nodelist=a,a,a,a,b")));
    environment["SLURM_STEP_NUM_TASKS"] = std::to_string(4);
    EXPECT_THAT(run(job(2, {"/bin/echo", "here"})), prints("here\nhere\n"));
}

TEST_F(Launcher, AnAllocationOfAnyBatchSystemIsUsedWhole) {
    std::filesystem::permissions(scratch.write("bin/prterun", "#!/bin/sh\necho \"$*\"\n"),
                                 std::filesystem::perms::owner_all);
    environment["PATH"] = scratch / "bin";
    const std::string by_slot = scratch.write("nodes", "n.a\nn.b\r\n\nn.b\n10.0.0.3\nn.b\n10.0.0.3");
    const std::string by_queue =
        scratch.write("pe", "n.a 1 q@n.a UNDEFINED\nn.b 2 q@n.b 0,1\n10.0.0.3 2 q <NULL>\nn.b 1 r x\n");
    const Words here = {"/bin/echo", "here"};
    for (const auto& [name, value] : {std::pair("PBS_NODEFILE", by_slot),
                                      {"LSB_DJOB_HOSTFILE", by_slot},
                                      {"LSB_MCPU_HOSTS", "n.a 1 n.b 3 10.0.0.3 2 "},
                                      {"PE_HOSTFILE", by_queue}}) {
        environment[name] = value;
        EXPECT_THAT(run(job(2) + here), prints(says("--host n.a:1,n.b:1 ")));
        EXPECT_THAT(run(job(5) + here), prints(says("--host n.a:1,n.b:2,10.0.0.3:2 ")));
        EXPECT_THAT(run(job(12) + here), prints(says("--host n.a:2,n.b:6,10.0.0.3:4 ")));
        EXPECT_THAT(run(job(2, {"--hosts", "n.b"}) + here), prints(says("--host n.b:2 ")));
        EXPECT_THAT(run(job(1) + job(2) + here), prints("here\nhere\n"));
        environment[name] = "missing";
        EXPECT_THAT(run(job(2) + here), exits(2, "", one_line(name, "'missing'")));
        environment.erase(name);
    }
    environment["PBS_NODEFILE"] = scratch.write("one", "a\na\n");
    EXPECT_THAT(run(job(2) + here), prints("here\nhere\n"));
    environment["PBS_NODEFILE"] = scratch.write("wrong", "a\n-oProxyCommand\n");
    EXPECT_THAT(run(job(2) + here), exits(2, "", one_line("line 2", "'-oProxyCommand'")));
}

TEST_F(Launcher, VariablesGoToOtherHostsByPatternAndForTheAllowedComponents) {
    if (!std::filesystem::exists(built::components + "/tenon_transport_ofi.so")) GTEST_SKIP() << "ofi is not built";
    for (const auto& [name, script] : {std::pair("bin/prterun", "echo \"$*\""), {"bin/srun", "export -p"}})
        std::filesystem::permissions(scratch.write(name, std::string("#!/bin/sh\n") + script),
                                     std::filesystem::perms::owner_all);
    environment["PATH"] = scratch / "bin";
    for (const char* name : {"FI_A", "FI_SECRET", "UCX_A", "OMP_A", "MY_SECRET", "OTHER"}) environment[name] = "set";
    const Words command =
        job(2, {"--hosts", "a", "--mca", "transport", "shm,ofi", "--mca", "launch_env_include", "OMP_*", "--mca",
                "launch_env_exclude", "*SECRET", "-x", "MY_SECRET", built::scenario});
    using testing::Not;
    EXPECT_THAT(run(command), prints(AllOf(says("-x FI_A", "-x OMP_A", "-x MY_SECRET"), Not(says("FI_SECRET")),
                                           Not(says("UCX_A")), Not(says("OTHER")))));
    environment["SLURM_JOB_NUM_NODES"] = std::to_string(2);
    EXPECT_THAT(run(command), prints(AllOf(says("FI_A=", "OTHER=", "MY_SECRET="), Not(says("FI_SECRET")))));
}

TEST_F(Launcher, ATimeoutSaysWhatTheRanksWaitedFor) {
    EXPECT_THAT(
        scenario(3, {"straggle", "barrier", "1"}, {"--timeout", is_sanitized ? "5s" : "2s"}),
        exits(124, _, says("--timeout of", "rank 1 on ", "stopped", "ranks 0,2: waiting in barrier 2 of the world")));
    EXPECT_THAT(run(job(1, {"--timeout", "1h", "true"})), prints(""));
    EXPECT_THAT(run(job(1, {"--timeout", "0", "sleep", "0.1"})), prints(""));
    for (const char* time : {"soon", "-1s"})
        EXPECT_THAT(run(job(1, {"--timeout", time, "true"})), exits(2, "", one_line("--timeout")));
}

TEST_F(Launcher, WithoutATemporaryFolderAJobRunsUnlessItNeedsATool) {
    environment["TMPDIR"] = scratch / "missing";
    EXPECT_THAT(scenario(1, {"hello"}), prints("0 of 1\n"));
    EXPECT_THAT(scenario(1, {"hello"}, {"--stop-in-init"}), exits(1, "", one_line("TMPDIR")));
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
    for (const auto& [ranks, binding] :
         {std::pair(1, "share"), {2, "share"}, {5, "share"}, {3, "core"}, {5, "hwthread"}}) {
        const Result result = run(shell_job(ranks, script, {"--report-bindings", "--bind-to", binding}));
        EXPECT_THAT(
            lines_of(result.output),
            testing::AllOf(testing::SizeIs(ranks), testing::UnorderedElementsAreArray(lines_of(result.errors))));
    }
    const std::string mask = "grep Cpus_allowed_list /proc/self/status";
    const std::string inherited = run({"sh", "-c", mask}).output;
    EXPECT_THAT(run(shell_job(1, mask, {"--bind-to", "hwthread"})), prints(testing::MatchesRegex(".*:\t[0-9]+\n")));
    EXPECT_THAT(run(shell_job(1, mask)), prints(inherited));
    EXPECT_THAT(run(shell_job(2, mask, {"--bind-to", "none"})), prints(inherited + inherited));
}

}  // namespace
}  // namespace tenon::test
