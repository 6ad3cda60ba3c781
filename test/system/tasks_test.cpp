#include "test/support/command.hpp"

#include <sched.h>
#include <nlohmann/json.hpp>

#include <set>
#include <sstream>

namespace tenon::test {
namespace {

class EveryScheduler : public CommandTest, public testing::WithParamInterface<std::string> {
protected:
    EveryScheduler() { environment["TENON_MCA_scheduler"] = GetParam(); }

    [[nodiscard]] std::pair<long, long> two_figures(const std::string& name) const {
        const Result result = run({built::scenario, name});
        EXPECT_THAT(result, prints(testing::ContainsRegex("^[0-9]+ [0-9]+")));
        std::pair<long, long> figures;
        std::istringstream(result.output) >> figures.first >> figures.second;
        return figures;
    }
};

INSTANTIATE_TEST_SUITE_P(, EveryScheduler, testing::Values("fifo", "steal", "inline"));

TEST_P(EveryScheduler, WorkersStartOnFirstUseAndUseNoCpuWhenIdle) {
    const auto [threads, milliseconds] = two_figures("idle-pool");
    EXPECT_EQ(threads, GetParam() == "inline" ? 0 : 3);
    EXPECT_LE(milliseconds, is_sanitized ? 25 : 5);
}

TEST_P(EveryScheduler, AQueuedTaskTakesUnder200BytesAndAFinishedOneNone) {
    if (is_sanitized) GTEST_SKIP() << "the sanitizer has its own allocator";
    const auto [queued, finished] = two_figures("queue-a-million");
    EXPECT_THAT(queued, testing::AllOf(testing::Gt(50), testing::Lt(200)));
    EXPECT_EQ(finished, 0);
}

TEST_P(EveryScheduler, TensOfThousandsOfTasksMayBlockWithOneWorker) {
    EXPECT_THAT(run({"sh", "-c", R"(ulimit -s 1024; exec "$0" pile-up)", built::scenario}), prints("40000\n"));
}

TEST_P(EveryScheduler, EveryExceptionThatNobodyCollectsIsReported) {
    const Result result = run({built::scenario, "lose-exceptions"});
    EXPECT_THAT(result, exits(0, "",
                              says("a task: kept", "a task: dropped", "a job: in a job", "in a finaliser", "combined",
                                   "rank 0: remote")));
    EXPECT_THAT(lines_of(result.errors), testing::AllOf(testing::SizeIs(8), testing::Each(says("nobody collected"))));
}

TEST_P(EveryScheduler, WhileAnExceptionUnwindsNoSequelRunsAndNoCoroutineHoldsItUp) {
    EXPECT_THAT(run({built::scenario, "unwind-past-coroutines"}), prints("unwound\n"));
    environment["ASAN_OPTIONS"] = "detect_leaks=0";  // the runtime is not freed while the coroutine keeps retrying
    EXPECT_THAT(run({built::scenario, "unwind-past-coroutines", "retrying"}), prints("unwound\n"));
}

using TaskLimits = CommandTest;

TEST_F(TaskLimits, AFloodOfLostExceptionsIsCounted) {
    const Result result = run({built::scenario, "lose-exceptions", "many"});
    EXPECT_THAT(result, exits(0, "", says("one of many", "80 more exceptions")));
    EXPECT_THAT(lines_of(result.errors), testing::SizeIs(21));
}

TEST_F(TaskLimits, EndlessRecursionIsAnErrorAndNoCrash) {
    EXPECT_THAT(run({built::scenario, "recurse-for-ever"}), exits(0, says("1 GiB of stack", "co_await"), testing::_));
}

using Workers = CommandTest;

TEST_F(Workers, InlineRunsTasksInOneOrder) {
    EXPECT_THAT(scenario(1, {"show-order"}, {"--mca", "scheduler", "inline"}), prints("!012abcABC\n"));
}

TEST_F(Workers, TheyArePinnedToTheirRanksCpusOrToAList) {
    cpu_set_t cpus;
    ::sched_getaffinity(0, sizeof cpus, &cpus);
    if (!CPU_ISSET(0, &cpus) || !CPU_ISSET(1, &cpus)) GTEST_SKIP() << "it needs CPUs 0 and 1";
    const auto with_list = [&](const std::string& list, const Words& more = {}) {
        return scenario(1, {"show-workers"}, Words{"--mca", "scheduler_cpus", list} + more);
    };
    EXPECT_THAT(with_list("0-1"), prints("workers: 2\non 1\n"));
    EXPECT_THAT(with_list("1"), prints("workers: 1\n"));
    EXPECT_THAT(with_list("0", {"--mca", "scheduler_workers", "3"}), prints("workers: 3\non 0\non 0\n"));
    EXPECT_THAT(with_list("1-0"), exits(2, says("scheduler_cpus", "not a list"), testing::_));
    EXPECT_THAT(with_list("0,4000"), exits(2, says("names CPU 4000"), testing::_));
}

using RemoteCalls = CommandTest;

TEST_F(RemoteCalls, ACallerLearnsThatItsCalleeHasDied) {
    for (const Words& arguments : {Words{"die-in-call"}, Words{"die-in-call", "polling"}})
        EXPECT_THAT(survivors_words(arguments), one_line("rank 1", "a remote call"));
}

TEST_F(RemoteCalls, ARankThatIsShuttingDownStillAnswers) {
    EXPECT_THAT(scenario(2, {"call-a-rank-that-is-leaving"}), prints(one_line("rank 1", "destroyed")));
}

class Tracing : public CommandTest {
protected:
    [[nodiscard]] Result trace(const Words& arguments, const Words& options = {}) const {
        return scenario(3, Words{"do-a-bit-of-everything"} + arguments,
                        Words{"--mca", "trace_file", "a \"trace\".json"} + options);
    }
    [[nodiscard]] nlohmann::json events() const {
        return nlohmann::json::parse(read(scratch / "a \"trace\".json")).at("traceEvents");
    }
};

TEST_F(Tracing, OneFileHasTheTasksWaitsAndCollectivesOfAllRanks) {
    EXPECT_THAT(trace({}), prints(""));
    std::array<std::multiset<std::string>, 3> seen;
    std::array<std::pair<double, double>, 3> barriers;
    for (const nlohmann::json& event : events()) {
        const std::size_t rank = event.at("pid");
        const std::string phase = event.at("ph");
        const std::string name = phase == "M" ? event.at("args").at("name") : event.at("name");
        seen.at(rank).insert((phase + ' ').append(event.value("cat", "")).append(" ").append(name));
        if (name == "barrier")
            barriers.at(rank) = {event.at("ts"), event.at("ts").get<double>() + event.at("dur").get<double>()};
        EXPECT_GE(std::min(event.value("ts", 0.0), event.value("dur", 0.0)), 0);
    }
    for (std::size_t rank = 0; rank < seen.size(); ++rank) {
        EXPECT_THAT(seen[rank], testing::IsSupersetOf(Words{"M  rank " + std::to_string(rank), "M  worker 1",
                                                            "X task call", "X task parallel_for", "X wait a barrier",
                                                            "X collective barrier", "X collective allreduce",
                                                            "b collective allreduce", "e collective allreduce"}));
        EXPECT_EQ(seen[rank].count("X task task"), 2001);
        EXPECT_LT(barriers[rank].first, barriers[(rank + 1) % 3].second) << "the ranks have one clock";
    }
}

TEST_F(Tracing, ATraceThatIsCutShortSaysSoAndStillOpens) {
    EXPECT_THAT(trace({}, {"--mca", "trace_event_limit", "10"}), exits(0, "", says("of rank 2", "trace_event_limit")));
    EXPECT_LT(events().size(), 50);
    EXPECT_THAT(trace({"failing"}), exits(1, says("planted"), says("only rank 0")));
    EXPECT_GT(events().size(), 2000);
    EXPECT_THAT(trace({"dying"}), exits(1, testing::_, testing::_));
    EXPECT_EQ(events().size(), 1);
}

TEST_F(Tracing, AFileThatCannotBeWrittenStopsTheJobAtItsStart) {
    EXPECT_THAT(scenario(2, {"show-order"}, {"--mca", "trace_file", "gone/trace.json"}),
                exits(2, says("trace_file", "No such file"), testing::_));
    EXPECT_THAT(scenario(1, {"show-order"}, {"--mca", "trace_file", "/dev/full"}),
                exits(0, testing::_, says("incomplete", "No space")));
}

}  // namespace
}  // namespace tenon::test
