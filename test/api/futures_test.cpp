#include "test/api/job_test.hpp"

#include <atomic>
#include <memory>

namespace tenon::test {
namespace {

using Futures = JobTest;

long tree(Runtime& runtime, int levels) {
    if (levels == 0) return 1;
    const auto half = [&] { return tree(runtime, levels - 1); };
    const auto [one, other] = when_all(runtime.spawn(half), runtime.spawn(half)).get();
    return one + other;
}

TEST_F(Futures, ThenPassesResultsOnAndUnwrapsFutures) {
    Future<std::string> text = runtime.spawn([] { return std::make_unique<int>(20); })
                                   .then([&](std::unique_ptr<int> value) { return world.allreduce_async(*value, max); })
                                   .then([](int value) { return std::to_string(value + 1); });
    EXPECT_EQ(text.get(), "21");
    int steps = 0;
    world.barrier_async().then([&] { ++steps; }).then([&] { return runtime.spawn([&] { ++steps; }); }).get();
    EXPECT_EQ(steps, 2);
    EXPECT_THAT(thrown_by<UsageError>([&] { std::ignore = text.then([](const std::string&) {}); }), says("empty"));
}

TEST_F(Futures, AnExceptionPassesThenBy) {
    Future<void> failed =
        runtime.spawn([]() -> int { throw std::range_error("first"); }).then([](int) { ADD_FAILURE(); });
    EXPECT_EQ(thrown_by<std::range_error>([&] { failed.get(); }), "first");
}

TEST_F(Futures, ALongChainOfSequelsNeedsNoStack) {
    Future<int> chain = runtime.spawn([] { return 0; });
    for (int i = 0; i < 50'000; ++i) chain = chain.then([](int value) { return value + 1; });
    EXPECT_EQ(chain.get(), 50'000);
}

TEST_F(Futures, WhenAllGivesTheResultsInOrder) {
    std::vector<Future<int>> futures;
    std::vector<int> expected;
    for (int i = 0; i < 1000; ++i) {
        futures.push_back(runtime.spawn([i] { return i * i; }));
        expected.push_back(i * i);
    }
    EXPECT_EQ(when_all(std::move(futures)).get(), expected);
    EXPECT_THAT(when_all(std::vector<Future<int>>()).get(), testing::IsEmpty());
}

TEST_F(Futures, WhenAllMixesTasksAndCommunication) {
    auto [nothing, ranks, owned] = when_all(world.barrier_async(), world.allreduce_async(1, sum), runtime.spawn([] {
                                       return std::make_unique<int>(5);
                                   })).get();
    EXPECT_EQ(ranks, size);
    EXPECT_EQ(*owned, 5);
}

TEST_F(Futures, WhenAllWaitsForAllBeforeItThrows) {
    std::atomic<int> ran = 0;
    std::vector<Future<void>> futures(50);
    futures[0] = runtime.spawn([] { throw std::range_error("early"); });
    for (Future<void>& future : std::span(futures).subspan(1)) future = runtime.spawn([&] { ++ran; });
    EXPECT_EQ(thrown_by<std::range_error>([&] { when_all(std::move(futures)).get(); }), "early");
    EXPECT_EQ(ran, 49);
}

TEST_F(Futures, BlockingOnCombinedFuturesNests) { EXPECT_EQ(tree(runtime, 11), 2048); }

TEST_F(Futures, GetRunsWhatACoroutineAwaitsBeforeAnyOtherTask) {
    if (runtime.workers() > 1) GTEST_SKIP() << "other workers would take the tasks";
    bool has_other_run = false;
    Future<void> older = runtime.spawn([&] { has_other_run = true; });
    Future<int> wanted = runtime.spawn([] { return 1; }).then([](int value) { return value + 1; });
    Future<void> newer = runtime.spawn([&] { has_other_run = true; });
    EXPECT_EQ(wanted.get(), 2);
    EXPECT_FALSE(has_other_run);
    when_all(std::move(older), std::move(newer)).get();
}

}  // namespace
}  // namespace tenon::test
