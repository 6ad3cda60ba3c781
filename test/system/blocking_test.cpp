#include "test/support/command.hpp"

#include <nlohmann/json.hpp>

#include <csignal>
#include <deque>
#include <set>

namespace tenon::test {
namespace {

class BlockedTasks : public CommandTest {
protected:
    BlockedTasks() { environment["TENON_MCA_scheduler_workers"] = "1"; }

    [[nodiscard]] Result alone(const Words& arguments) const {
        return in_shell(R"(ulimit -c 0; ulimit -Ss 8192; exec "$@")", Words{built::scenario} + arguments);
    }
    [[nodiscard]] bool has(const std::string& program) const {
        return run({"sh", "-c", "command -v " + program}).status == 0;
    }

    static auto overflows() {
        if (is_sanitized) return exits(1, "", says("stack-overflow"));  // the sanitizer has its own handler
        return exits(128 + SIGSEGV, "", says("stack overflow in a task", "task_stack_size"));
    }
};

TEST_F(BlockedTasks, TwentyThousandAtOnceTakeAFewPagesEach) {
    for (const char* workers : {"1", "2"}) {
        environment["TENON_MCA_scheduler_workers"] = workers;
        const std::string count = is_sanitized ? "2000" : "20000";
        const Result result = alone({"block-at-once", count});
        ASSERT_THAT(result, prints(testing::StartsWith(count + " ")));
        if (!is_sanitized) {
            EXPECT_LE(std::stol(result.output.substr(count.size())), 4 * ::sysconf(_SC_PAGESIZE) / 1024);
        }
    }
}

TEST_F(BlockedTasks, AtTheLimitOfStacksTheNextTaskWaitsForOne) {
    EXPECT_THAT(scenario(2, {"block-in-waves"}, {"--mca", "task_stack_limit", "10"}), prints("10\n"));
}

TEST_F(BlockedTasks, CallsThatHoldAllStacksStillGetTheCallsServedThatTheyWaitFor) {
    for (const char* workers : {"1", "2"}) {
        EXPECT_THAT(scenario(2, {"call-back-and-forth"},
                             {"--mca", "task_stack_limit", "20", "--mca", "scheduler_workers", workers}),
                    prints("10000\n10000\n"));
    }
}

TEST_F(BlockedTasks, OneMayWaitInASecondRuntimeAndEndIt) { EXPECT_THAT(alone({"nest-runtimes"}), prints("run\n")); }

TEST_F(BlockedTasks, RunningOutOfStacksIsReportedWithItsCause) {
    environment["ASAN_OPTIONS"] = "detect_leaks=0";
    environment["TENON_MCA_task_stack_limit"] = "10";
    EXPECT_THAT(alone({"block-at-once", "11"}),
                exits(1, says("out of stacks: 10 tasks are blocked", "task_stack_limit"), testing::_));
    if (is_sanitized) return;  // a sanitizer needs terabytes of address space
    environment.erase("TENON_MCA_task_stack_limit");
    environment["TENON_MCA_memory_limit"] = "16M";
    EXPECT_THAT(in_shell(R"(ulimit -v 2000000; exec "$@")", {built::scenario, "block-at-once", "1000"}),
                exits(1, says("out of stacks", "ulimit -v"), testing::_));
}

TEST_F(BlockedTasks, AnOverflowIsReportedAndTheParameterCuresIt) {
    for (const char* where : {"fiber", "inline"}) {
        environment.erase("TENON_MCA_task_stack_size");
        EXPECT_THAT(alone({"use-stack", where, "2000"}), prints("2000\n"));
        EXPECT_THAT(alone({"use-stack", where, "20000"}), overflows());
        environment["TENON_MCA_task_stack_size"] = "64M";
        EXPECT_THAT(alone({"use-stack", where, "20000"}), prints("20000\n"));
    }
    environment["TENON_MCA_task_stack_size"] = "256K";
    environment["TENON_MCA_scheduler_workers"] = "2";
    EXPECT_THAT(alone({"use-stack", "fiber", "2000"}), overflows());
}

TEST_F(BlockedTasks, OtherFaultsEndAsTheyWouldWithoutTenon) {
    EXPECT_THAT(alone({"use-stack", "stray", "4096", "handled"}), exits(42, "", ""));
    EXPECT_THAT(alone({"use-stack", "stray", "4096"}),
                exits(is_sanitized ? 1 : 128 + SIGSEGV, "", testing::Not(says("stack overflow"))));
}

TEST_F(BlockedTasks, ValgrindFindsNothingAcrossSwitches) {
    if (is_sanitized || !has("valgrind")) GTEST_SKIP() << "it needs valgrind, and a build without a sanitizer";
    const Result result =
        run({"valgrind", "-q", "--leak-check=full", "--error-exitcode=9", built::scenario, "meet-in-handlers"});
    EXPECT_THAT(result, exits(0, "resumed\nresumed\nresumed\n",
                              testing::Not(testing::AnyOf(says("switching stacks"), says("hwloc")))));
}

TEST_F(BlockedTasks, ADebuggerShowsAResumedTasksFramesDownToItsFiber) {
    if (is_sanitized || !has("gdb")) GTEST_SKIP() << "it needs gdb, and a build without a sanitizer";
    const Result result = run({"gdb", "-q", "-nx", "-batch", "-ex", "break after_resumption", "-ex", "run", "-ex",
                               "backtrace", "--args", built::scenario, "meet-in-handlers"});
    if (testing::Value(result.errors, says("ptrace"))) GTEST_SKIP() << "tracing is not permitted here";
    EXPECT_THAT(result.output, testing::AllOf(testing::ContainsRegex("#1 .*suspend_and_throw"), says("make_fcontext"),
                                              testing::Not(says("corrupt")), testing::Not(says("#20 "))));
}

TEST_F(BlockedTasks, AStallReportSaysWhatEachWaitsFor) {
    environment["ASAN_OPTIONS"] = "detect_leaks=0";
    const Result result = scenario(2, {"stall-in-tasks"}, {"--mca", "stall_timeout", is_sanitized ? "2s" : "1500ms"});
    EXPECT_THAT(
        result.output + result.errors,
        says("blocked tasks on rank 0: 1 in Future::get of a task; 1 in Mutex::lock; 2 in a receive from rank 1"));
}

TEST_F(BlockedTasks, TheyUnwindWhenTheJobEndsBadly) {
    const Result unwound = alone({"end-beside-suspended-tasks", "unwinding"});
    EXPECT_THAT(lines_of(unwound.output), testing::ElementsAre(says("task: ", "cancelled"), says("task: "), "unwound"));
    EXPECT_THAT(lines_of(survivors_words({"end-beside-suspended-tasks", "dying"})),
                testing::ElementsAre(says("task: rank 1"), says("task: rank 1"), "main"));
}

TEST_F(BlockedTasks, ExitFromAnotherTaskOrFromAHandlerEndsTheJob) {
    environment["ASAN_OPTIONS"] = "detect_leaks=0";  // the Runtime is not freed while a task runs
    EXPECT_THAT(scenario(2, {"exit-from-task", "task"}), exits(3, "", testing::_));
    EXPECT_THAT(scenario(2, {"exit-from-task", "handler"}), exits(3, "", testing::_));
}

TEST_F(BlockedTasks, ASendOrALoopOnReadyThatIsStuckLetsOtherTasksRun) {
    std::deque<Process> jobs;
    for (const Words& how : {Words{"send", "inline"}, Words{"send", "fiber"}, Words{"ready", "fiber"}})
        jobs.emplace_back(job(2) + Words{built::scenario, "depend-on-a-later-task"} + how, environment, scratch.path(),
                          "");
    for (Process& one : jobs) EXPECT_THAT(one.finish(), prints("done\n"));
}

TEST_F(BlockedTasks, TheMainThreadRunsThemOnlyOnRequest) {
    EXPECT_THAT(alone({"show-thread-of-task"}), prints("deputy\n"));
    environment["TENON_MCA_task_on_main_thread"] = "true";
    EXPECT_THAT(alone({"show-thread-of-task"}), prints("main\n"));
}

TEST_F(BlockedTasks, ATraceGivesEachItsOwnTrack) {
    environment["TENON_MCA_trace_file"] = "trace.json";
    EXPECT_EQ(alone({"meet-in-handlers"}).status, 0);
    const nlohmann::json trace = nlohmann::json::parse(read(scratch / "trace.json"));
    std::set<int> tracks;
    for (const nlohmann::json& event : trace.at("traceEvents")) {
        if (event.at("name") == "task") tracks.insert(event.at("tid").get<int>());
    }
    EXPECT_THAT(tracks, testing::SizeIs(3));
}

TEST_F(BlockedTasks, CoroutinesAndMutexesWorkWhileRuntimesComeAndGo) {
    environment["MALLOC_PERTURB_"] = "165";
    EXPECT_THAT(alone({"outlive-runtimes"}), exits(0, "0\n", testing::_));
}

}  // namespace
}  // namespace tenon::test
