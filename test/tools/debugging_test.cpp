// `tenon ps`, PMIx tools and debuggers.
#include "test/support/command.hpp"
#include "utils/process_status.hpp"

#include <nlohmann/json.hpp>

#include <csignal>

namespace tenon::test {
namespace {

using Json = nlohmann::json;
using testing::_;
using testing::IsSupersetOf;
using testing::UnorderedElementsAre;

bool says_stopped(pid_t process) { return utils::ProcessStatus::of(process).value().is_stopped(); }

class Debugging : public CommandTest {
protected:
    /// Polls `tenon ps` until it lists exactly one job whose ranks satisfy `holds`, and returns those ranks.
    template <class Condition>
    Json ranks_when(Condition holds) const {
        Json jobs;
        EXPECT_TRUE(eventually([&] {
            jobs = Json::parse(tenon({"ps", "--json"}).output).at("jobs");
            return jobs.size() == 1 && holds(jobs[0]["processes"]);
        })) << jobs;
        EXPECT_TRUE(jobs[0]["launcher_pid"].is_number());
        return jobs[0]["processes"];
    }

    /// Waits until the launcher answers `tenon ps`, and returns the command that attaches pmix_tool to it.
    [[nodiscard]] Words tool(const Process& launcher) const {
        const std::string id = std::to_string(launcher.id());
        EXPECT_TRUE(eventually([&] { return tenon({"ps", id}).status == 0; }));
        return {built::pmix_tool, "attach", id};
    }

    const std::string show_variables = built::scenario + " hello >/dev/null; echo $FROM_TOOL $FROM_APP $UNWANTED";
};

TEST_F(Debugging, PsShowsWhatEachRankWaitsFor) {
    EXPECT_THAT(tenon({"ps"}), prints("no jobs\n"));
    Process launcher = start(job(3) + Words{"sh", "-c", "\"$0\" straggle barrier 1; true", built::scenario});
    const Json ranks = ranks_when([](const Json& all) {
        return all[1]["state"] == "stopped" && all[2]["waits_for"].dump().starts_with("\"barrier 2 of the world team");
    });
    EXPECT_EQ(ranks[2]["state"], "waiting");
    EXPECT_EQ(::getpgid(ranks[0]["pid"]), ranks[0]["pid"]);
    EXPECT_THAT(tenon({"ps"}), prints(says("3 ranks of 'sh', started by process " + std::to_string(launcher.id()),
                                           ranks[0]["host"].get<std::string>(), "stopped\n", "waiting   barrier 2")));
    EXPECT_THAT(tenon({"ps", "--release"}), exits(1, "", one_line("no job is held")));
    EXPECT_THAT(tenon({"ps", "--release", std::to_string(launcher.id())}), exits(1, "", one_line("no job is held")));
    EXPECT_THAT(tenon({"ps", "1"}), exits(1, "", one_line("process 1 is no launcher")));
    EXPECT_THAT(tenon({"ps", "x"}), exits(2, "", one_line("'x'")));

    ::kill(launcher.id(), SIGCONT);
    EXPECT_THAT(launcher.finish(), exits(0, says("sum 3"), ""));
    EXPECT_THAT(tenon({"ps", "--json"}), prints("{\n  \"jobs\": []\n}\n"));
}

TEST_F(Debugging, PsShowsRanksThatHaveEndedAndWorksFromInsideAJob) {
    Process launcher = start(shell_job(3, "[ $PMIX_RANK = 2 ] && exec sleep 100; exit $PMIX_RANK", {"--keep-going"}));
    const Json ranks =
        ranks_when([](const Json& all) { return all[0]["state"] == "exited" && all[1]["state"] == "failed"; });
    EXPECT_EQ(ranks[2]["state"], "running");
    EXPECT_THAT(run(job(1) + Words{built::tenon, "ps"}), prints(says("3 ranks of 'sh'", "failed\n", "1 rank of")));
}

TEST_F(Debugging, PsAndToolsSeeEachRanksProgram) {
    const Process launcher = start(job(1) + Words{"sleep", "100", ":", "-n", "2", "tail", "-f", "/dev/null"});
    const Json ranks = ranks_when([](const Json& all) { return all[2]["state"] == "running"; });
    EXPECT_EQ(ranks[1]["program"], "tail");
    EXPECT_THAT(tenon({"ps"}), prints(says("1 rank of 'sleep' and 2 ranks of 'tail'")));
    EXPECT_THAT(run(tool(launcher) + Words{"find", "programs"}), prints("sleep\ntail\ntail\n"));
}

TEST_F(Debugging, PsLeavesOutTheJobsOfAHostWhoseNameDiffersAfterTheDot) {
    const std::optional<Words> first = unshared("u", "hostname pod.a");
    if (!first) GTEST_SKIP() << "it needs a UTS namespace";
    const Words ps = {built::tenon, "ps"};
    scratch.write("tmp/tenon.1/pmix.pod.b.tool." + std::to_string(::getpid()), "");
    EXPECT_THAT(run(*first + ps), prints("no jobs\n"));
    EXPECT_THAT(run(*first + job(1) + ps), prints(says("1 rank of", "pod.a")));
}

TEST_F(Debugging, ALauncherThatIsStoppedIsNamedAndSurvivesAToolThatHasGivenUp) {
    const Process launcher = start(job(1) + Words{"sleep", "100"});
    const Words attach = tool(launcher);
    ::kill(launcher.id(), SIGSTOP);
    ASSERT_TRUE(eventually([&] { return says_stopped(launcher.id()); }));
    EXPECT_THAT(tenon({"ps"}), exits(1, "", one_line(std::to_string(launcher.id()), "is stopped")));
    {
        const Process impatient = start(attach);
        EXPECT_FALSE(eventually([&] { return has_ended(impatient.id()); }, std::chrono::seconds(1)));
    }
    ::kill(launcher.id(), SIGCONT);
    EXPECT_THAT(tenon({"ps"}), prints(says("sleep")));
}

TEST_F(Debugging, HeldRanksWaitForPsAndLateOnesAreLetGoToo) {
    const std::string script = R"(until [ $PMIX_RANK = 0 ] || [ -e go ]; do sleep 0.01; done; "$0" hello; "$0" hello)";
    Process launcher = start(job(2, {"--stop-in-init"}) + Words{"sh", "-c", script, built::scenario});
    ranks_when([](const Json& all) { return all[0]["state"] == "held"; });
    EXPECT_THAT(tenon({"ps", "--release"}), prints(says("released 2 ranks")));
    scratch.write("go", "");
    const std::string id = std::to_string(launcher.id());
    const Result result = launcher.finish();
    EXPECT_THAT(result, exits(0, _, one_line("tenon ps --release " + id)));
    EXPECT_THAT(lines_of(result.output), UnorderedElementsAre("0 of 2", "0 of 2", "1 of 2", "1 of 2"));
}

TEST_F(Debugging, AHeldRankInAGroupOfItsOwnEndsWithTheLauncher) {
    Process launcher =
        start(job(1, {"--stop-in-init"}) + Words{"sh", "-c", "setsid \"$0\" hello & echo $!; wait", built::scenario});
    ASSERT_THAT(run(tool(launcher) + Words{"find", "ready"}), prints(""));
    ASSERT_TRUE(eventually([&] { return launcher.output().ends_with('\n'); }));
    ::kill(launcher.id(), SIGKILL);
    const pid_t rank = std::stoi(launcher.finish().output);
    EXPECT_TRUE(eventually([&] { return has_ended(rank); }));
}

TEST_F(Debugging, TheDebuggerOutlastsAFailureOfTheOthers) {
    std::filesystem::permissions(scratch.write("slow", "#!/bin/sh\nsleep 1.5; echo still here"),
                                 std::filesystem::perms::owner_all);
    EXPECT_THAT(run(job(2, {"--debug-rank", "1", "--debugger", "./slow", "false"})), exits(1, "still here\n", _));
}

TEST_F(Debugging, AToolReadsTheTablePullsOutputAndPushesInput) {
    Process launcher = start(job(2, {"--stop-in-init", "--stdin", "tool"}) +
                             Words{"sh", "-c", R"("$0" hello; cat; echo "$$" >&2)", built::scenario});
    const Result result = run(tool(launcher) + Words{"find", "ready", "table", "pull", "release", "push", "1",
                                                     "typed\n", "push", "1", "", "push", "0", "", "end"});
    const Words lines = lines_of(result.output);
    ASSERT_EQ(lines.size(), 8U) << result;
    const std::string second_process = lines[1].substr(lines[1].rfind(' '));
    EXPECT_THAT(lines, IsSupersetOf(Words{"0 out 0 of 2", "1 out typed", "1 err" + second_process, "ended with 0"}));
    EXPECT_THAT(launcher.finish(), exits(0, says("typed\n"), _));
}

TEST_F(Debugging, AToolCannotPushOrSpawnUninvited) {
    const Process launcher = start(job(1) + Words{"sleep", "100"});
    EXPECT_THAT(run(tool(launcher) + Words{"find", "push", "0", "a"}), exits(1, says("push: "), _));
    EXPECT_THAT(run(tool(launcher) + Words{"spawn", "1", "true", ";"}), exits(1, says("spawn: "), _));
}

TEST_F(Debugging, AnotherUsersToolIsRefused) {
    const Process launcher = start(job(1) + Words{"sleep", "100"});
    const Words attach = tool(launcher);
    if (run({built::pmix_tool, "become", "65534"}).status != 0) GTEST_SKIP() << "it needs to become another user";
    ASSERT_EQ(run({"chmod", "-R", "a+rX", scratch.path()}).status, 0);  // lets the other user find the PMIx port
    EXPECT_THAT(run({built::pmix_tool, "become", "65534", "attach", attach.back()}), exits(1, says("attach: "), _));
    EXPECT_THAT(tenon({"ps"}), prints(says("sleep")));
}

TEST_F(Debugging, AToolThatStopsReadingHoldsUpTheOutput) {
    Process launcher =
        start(Words{"sh", "-c", "exec \"$@\" >/dev/null", "sh"} +
              shell_job(1, "read -r go; yes $(seq 99) | head -c 300000000; touch written", {"--stdin", "tool"}));
    std::optional<Process> reader;
    reader.emplace(tool(launcher) + Words{"find", "pull", "push", "0", "\n", "stop"}, environment, scratch.path(), "");
    EXPECT_FALSE(eventually([&] { return std::filesystem::exists(scratch / "written"); }, std::chrono::seconds(2)));
    reader.reset();
    EXPECT_EQ(launcher.finish().status, 0);
}

TEST_F(Debugging, AToolLaunchesAJobDirectly) {
    environment["UNWANTED"] = "set";
    Process launcher = start({built::tenon, "run", "--wait-for-tool"});
    const Result result = run(tool(launcher) + Words{"spawn", "2", "sh", "-c", show_variables + "; exit 0", ";", "pull",
                                                     "ready", "release", "end"});
    EXPECT_THAT(lines_of(result.output), UnorderedElementsAre("0 out a:b 1", "1 out a:b 1", "ended with 0")) << result;
    EXPECT_EQ(launcher.finish().status, 0);

    Process second = start({built::tenon, "run", "--wait-for-tool"});
    EXPECT_THAT(run(tool(second) + Words{"spawn", "2", "no-such-program", ";"}), exits(1, says("spawn: "), _));
    EXPECT_THAT(second.finish(), exits(2, "", one_line("'no-such-program'")));
}

TEST_F(Debugging, AToolLaunchesAJobThroughTheLauncher) {
    environment["UNWANTED"] = "set";
    const Result result = run(Words{built::pmix_tool, "launch"} + shell_job(2, show_variables) +
                              Words{";", "find", "pull", "ready", "release", "end"});
    EXPECT_THAT(lines_of(result.output), IsSupersetOf({"0 out a:b 1", "1 out a:b 1", "ended with 0"})) << result;
}

TEST_F(Debugging, OneRankRunsUnderADebuggerAndGetsTheInput) {
    std::filesystem::permissions(scratch.write("my-gdb", "#!/bin/sh\necho \"$1|$2|$(cat)\"; shift 2; exec \"$@\""),
                                 std::filesystem::perms::owner_all);
    const Result result =
        run(job(2, {"--debug-rank", "1", "--debugger", "./my-gdb 'a b'", built::scenario, "hello"}), "run");
    EXPECT_THAT(lines_of(result.output), UnorderedElementsAre("a b|--args|run", "0 of 2", "1 of 2")) << result;
    for (const char* debugger : {"no-such-debugger", "$(true)", "a; b", ""})
        EXPECT_THAT(run(job(2, {"--debug-rank", "1", "--debugger", debugger, "true"})), exits(2, "", one_line("'")));
    EXPECT_THAT(run(job(2, {"--debug-rank", "2", "true"})), exits(2, "", one_line("--debug-rank")));
}

TEST_F(Debugging, GdbShowsWhereARankCrashes) {
    if (is_sanitized || run({"sh", "-c", "gdb -batch -ex run --args true"}).status != 0) GTEST_SKIP() << "it needs gdb";
    EXPECT_THAT(
        scenario(2, {"fail", "terminate", "barrier"}, {"--debug-rank", "1", "--debugger", "gdb -batch -ex run -ex bt"}),
        exits(1, says("SIGABRT", "terminate"), _));
}

}  // namespace
}  // namespace tenon::test
