// Puts and gets that do not block, puts with a signal, floating-point adds, and loops that poll their own memory.
#include "test/api/job_test.hpp"
#include "test/modules/steering.hpp"

#include <deque>
#include <numeric>
#include <random>

namespace tenon::test {
namespace {

class StartedRma : public JobTest {
protected:
    static constexpr std::size_t large = 5000;  // elements; too many for an active message, even with a signal

    /// An array in which each element holds its index plus one.
    Symmetric<long> numbered(std::size_t count) {
        Symmetric<long> cells = world.allocate<long>(count);
        std::iota(cells.local().begin(), cells.local().end(), 1);
        world.barrier();
        return cells;
    }

    static std::vector<long> numbers(std::size_t count, long first = 1) {
        std::vector<long> values(count);
        std::iota(values.begin(), values.end(), first);
        return values;
    }

    /// Applies random operations to the right neighbour and to a model, and flushes only now and then.
    void expect_random_operations_to_match_a_model(unsigned seed) {
        constexpr std::size_t count = 4 * large;
        const auto cells = world.allocate<long>(count);
        std::vector<long> model(count);
        std::mt19937 random(seed);
        std::deque<std::vector<long>> sources;
        std::deque<std::pair<std::vector<long>, std::vector<long>>> gets;  // what has arrived, and what should
        long next = 0;
        for (int step = 1; step <= 400; ++step) {
            constexpr std::array<std::size_t, 8> lengths = {0, 1, 2, 128, 129, 2048, 2049, large};
            const std::size_t length = lengths.at(random() % lengths.size());
            const std::size_t runs = 1 + random() % 3;
            const std::size_t stride = length + 1 + random() % 700;
            const std::size_t offset = random() % 2 == 0 ? random() % 4 : random() % 3000;
            const std::size_t word = random() % 2 == 0 ? random() % 4 : random() % count;
            const Layout there = Layout::strided(offset, runs, stride, length);
            const auto source = [&]() -> std::span<const long> {
                const auto& values = sources.emplace_back(numbers(there.size(), next += long{count}));
                there.for_each_run([&, from = values.data()](std::size_t at, std::size_t run) mutable {
                    std::copy_n(std::exchange(from, from + run), run, &model[at]);
                });
                return values;
            };
            const auto target = [&]() -> std::span<long> {
                auto& [got, expected] = gets.emplace_back(std::vector<long>(there.size(), -1), std::vector<long>());
                there.for_each_run([&](std::size_t at, std::size_t run) {
                    std::copy_n(&model[at], run, std::back_inserter(expected));
                });
                return got;
            };
            switch (random() % 10) {
                case 0:
                case 1:
                    runs == 1 ? cells.start_put(right, offset, source()) : cells.start_put(right, there, source());
                    break;
                case 2:
                case 3:
                    runs == 1 ? cells.start_get(right, offset, target()) : cells.start_get(right, there, target());
                    break;
                case 4: cells.put(right, there, source()); break;
                case 5: cells.get(right, there, target()); break;
                case 6:
                    runs == 1 ? cells.put_signal(right, offset, source(), cells, word, step)
                              : cells.put_signal(right, there, source(), cells, word, step);
                    model[word] = step;
                    break;
                case 7:
                    cells.put_signal(right, there, source(), cells, word, 3, SignalOp::add);
                    model[word] += 3;
                    break;
                case 8: EXPECT_EQ(cells.fetch_add(right, word, 1), model[word]++) << "step " << step; break;
                default: runtime.fence();
            }
            if (step % 25 != 0) continue;
            step % 50 == 0 ? runtime.flush() : runtime.flush(right);
            for (const auto& [got, expected] : gets) EXPECT_TRUE(got == expected) << "before step " << step;
            gets.clear();
            sources.clear();
        }
        world.barrier();
        EXPECT_TRUE(std::ranges::equal(cells.local(), model));
    }

    /// Passes a counter round the ranks. Each waits for it by calling `read` in a loop.
    template <class Read>
    void expect_polling_to_end(Read read) {
        const auto ball = world.allocate<long>(1);
        const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
        for (long round = 1; round <= 3; ++round) {
            if (rank == 0) ball.put(right, 0, round);
            while (read(ball) < round && std::chrono::steady_clock::now() < deadline) {
            }
            EXPECT_EQ(read(ball), round);
            if (rank != 0) ball.put(right, 0, round);
        }
        world.barrier();
    }

    void expect_all_polling_to_end() {
        expect_polling_to_end([&](const auto& ball) { return ball.get(rank, 0); });
        expect_polling_to_end([&](const auto& ball) { return ball.fetch_add(rank, 0, 0); });
        expect_polling_to_end([&](const auto& ball) { return ball.compare_exchange(rank, 0, -1, -1); });
    }

    template <class Real>
    void expect_no_add_to_be_lost() {
        const auto sums = world.allocate<Real>(3);
        std::vector<Real> tickets;
        for (int i = 0; i < 100; ++i) {
            for (int to = 0; to < size; ++to) sums.add(to, 0, Real{0.25});
            tickets.push_back(sums.fetch_add(0, 1, Real{0.5}));
        }
        world.barrier();
        EXPECT_THAT(sums.local(), testing::ElementsAre(25 * size, rank == 0 ? 50 * size : 0, 0));
        std::vector<Real> all(tickets.size() * static_cast<std::size_t>(size));
        world.allgather(tickets, all);
        std::ranges::sort(all);
        for (std::size_t i = 0; i < all.size(); ++i) EXPECT_EQ(all[i], static_cast<Real>(i) / 2);
    }
};

TEST_F(StartedRma, RandomOperationsMatchAModel) { expect_random_operations_to_match_a_model(20); }

TEST_F(StartedRma, ABarrierCompletesGetsFromAllRanks) {
    const auto cells = numbered(large);
    std::vector<std::vector<long>> got;
    for (int from = 0; from < size; ++from) {
        for (const std::size_t count : {std::size_t{1}, large}) cells.start_get(from, 0, got.emplace_back(count));
    }
    world.barrier();
    for (const std::vector<long>& one : got) EXPECT_TRUE(one == numbers(one.size()));
}

TEST_F(StartedRma, DestroyingAnArrayCompletesItsGets) {
    std::vector<long> got(large + 1);
    {
        const auto cells = numbered(large + 1);
        cells.start_get(right, 0, std::span(got).first(large));
        cells.start_get(right, large, std::span(got).last(1));
    }
    EXPECT_TRUE(got == numbers(large + 1));
}

TEST_F(StartedRma, BothSidesMayHaveALayout) {
    const auto cells = numbered(8);
    const auto signals = world.allocate<int>(1);
    const std::vector<long> values = {10, 20, 30, 40};
    std::vector<long> got(4);
    cells.start_get(right, Layout::indexed({7, 2}), got, Layout::strided(1, 2, 2));
    cells.start_put(right, Layout::indexed({2, 0}), values, Layout::strided(0, 2, 2));
    cells.put_signal(right, Layout::contiguous(4, 2), values, Layout::indexed({3, 1}), signals, 0, -5);
    world.barrier();
    EXPECT_THAT(got, testing::ElementsAre(0, 8, 0, 3));
    EXPECT_THAT(cells.local(), testing::ElementsAre(30, 2, 10, 4, 40, 20, 7, 8));
    EXPECT_EQ(signals.local()[0], -5);
}

TEST_F(StartedRma, ASignalOfAnySizeOfPutArrivesAfterItsDataWithoutAFlush) {
    const auto cells = world.allocate<long>(200'000);
    const auto signals = world.allocate<std::uint32_t>(2);
    std::uint32_t round = 0;
    for (const std::size_t count : {0U, 1U, 128U, 129U, 2048U, 2049U, 8200U, 100'000U}) {
        for (const bool is_strided : {false, true}) {
            const std::vector<long> values(count, ++round);
            const Layout halves = Layout::strided(0, 2, 100'000, count / 2);
            if (is_strided) {
                cells.put_signal(right, halves, std::span(values).first(halves.size()), signals, 1, 1, SignalOp::add);
            } else {
                cells.put_signal(right, 0, values, signals, 1, round);
            }
            EXPECT_TRUE(eventually([&] { return std::atomic_ref(signals.local()[1]).load() == round; }));
            EXPECT_EQ(std::ranges::count(cells.local(), round), is_strided ? halves.size() : count);
            world.barrier();
        }
    }
    EXPECT_EQ(signals.local()[0], 0);
}

TEST_F(StartedRma, BadArgumentsAreRefusedBeforeAnythingIsWritten) {
    const auto cells = world.allocate<long>(2);
    const auto of_another_team = world.split(0).allocate<long>(1);
    std::vector<long> values = {1, 2};
    EXPECT_THROW(cells.start_get(size, 0, values), UsageError);
    EXPECT_THROW(cells.start_get(right, 1, values), UsageError);
    EXPECT_THROW(cells.start_put(right, Layout::strided(0, 2, 2), values), UsageError);
    EXPECT_THROW(cells.put_signal(right, 0, values, cells, 2, 1), UsageError);
    EXPECT_THAT(thrown_by<UsageError>([&] { cells.put_signal(right, 0, values, of_another_team, 0, 1); }),
                says("same team"));
    world.barrier();
    EXPECT_THAT(cells.local(), testing::ElementsAre(0, 0));
}

TEST_F(StartedRma, FloatingPointAddsOfAllRanksAreAtomic) {
    expect_no_add_to_be_lost<float>();
    expect_no_add_to_be_lost<double>();
}

TEST_F(StartedRma, AFloatingPointAddNeedsNoCallAtItsTarget) {
    const auto sums = world.allocate<double>(1);
    if (rank == 0) {
        EXPECT_EQ(sums.fetch_add(last, 0, 1.5), 0);
    }
    if (rank == last) {
        EXPECT_TRUE(eventually([&] { return std::atomic_ref(sums.local()[0]).load() == 1.5; }));
    }
}

TEST_F(StartedRma, ALoopThatReadsItsOwnElementSeesAPut) { expect_all_polling_to_end(); }

/// These need two ranks on the transport `steered`.
class SteeredRma : public StartedRma {
protected:
    void SetUp() override {
        if (steering == nullptr) GTEST_SKIP() << "it takes the transport steered";
    }
    void TearDown() override {
        if (steering != nullptr) steering->reset();
        StartedRma::TearDown();
    }

    Steering* const steering = Steering::find();
};

TEST_F(SteeredRma, AThousandSmallGetsShareTheirPacketsAndThoseOfTheirReplies) {
    const auto cells = numbered(1000);
    std::vector<long> got(1000);
    steering->is_unaided = true;
    const std::size_t before = steering->packets_sent;
    world.barrier();
    for (std::size_t i = 0; i < got.size(); ++i) cells.start_get(right, i, std::span(got).subspan(i, 1));
    world.barrier();
    EXPECT_LT(steering->packets_sent - before, 250);  // of 2000; each tick of a slow run adds some
    EXPECT_TRUE(got == numbers(1000));
}

TEST_F(SteeredRma, LargeTransfersAreAllInTheTransportAtOnce) {
    const auto cells = numbered(8 * large);
    const std::vector<long> zeros(large);
    std::vector<long> got(4 * large);
    steering->hold(8);
    cells.add(right, 0, 0);
    for (std::size_t i = 0; i < 4; ++i) {
        cells.start_put(right, (4 + i) * large, zeros);
        cells.start_get(right, i * large, std::span(got).subspan(i * large, large));
    }
    EXPECT_EQ(steering->held, 8);
    steering->release();
    world.barrier();
    EXPECT_TRUE(got == numbers(4 * large));
    EXPECT_EQ(std::ranges::count(cells.local(), 0), 4 * large);
}

TEST_F(SteeredRma, ABlockingGetOverlapsItsRuns) {
    const auto cells = numbered(8 * large);
    std::vector<long> got(4 * large);
    steering->hold(4);
    const std::jthread releaser([this] {
        EXPECT_TRUE(eventually([this] { return steering->held == 4; }));
        steering->release();
    });
    cells.get(right, Layout::strided(0, 4, 2 * large, large), got);
    EXPECT_EQ(got.back(), 7 * large);
}

TEST_F(SteeredRma, ASignalWaitsForAnEarlierPutAndItsCallerDoesNot) {
    const auto cells = world.allocate<long>(large + 1);
    const auto signals = world.allocate<long>(2);
    const std::vector<long> values = numbers(large);
    steering->hold(1);
    cells.start_put(right, 0, values);
    cells.put_signal(right, large, std::span(values).first(1), signals, 0, 1);
    signals.put(right, 1, 1);
    signals.wait_until(1, [](long value) { return value == 1; });
    EXPECT_EQ(signals.get(rank, 0), 0);
    std::ignore = world.allreduce(0, sum);  // a barrier would flush
    steering->release();
    EXPECT_TRUE(eventually([&] { return std::atomic_ref(signals.local()[0]).load() == 1; }));
    EXPECT_TRUE(std::ranges::equal(cells.local().first(large), values));
    runtime.flush();  // this rank's own put may still need `values`
}

TEST_F(SteeredRma, OnlySoManyGetsAreOutstanding) {
    const auto cells = numbered(large);
    steering->is_unaided = true;
    for (const auto& [length, most] : {std::pair<std::size_t, std::size_t>{128, 256}, {129, 64}}) {
        std::vector<std::vector<long>> got(2 * most, std::vector<long>(length));
        for (std::size_t i = 0; i < got.size(); ++i) {
            cells.start_get(right, 0, got[i]);
            if (i >= most) {
                EXPECT_EQ(got[i - most][0], 1) << length << " elements, get " << i;
            }
        }
        world.barrier();
    }
}

TEST_F(SteeredRma, TransfersThatAreDeclinedLateContinueAsMessages) {
    steering->declines_late = true;
    expect_random_operations_to_match_a_model(21);
}

TEST_F(SteeredRma, ALoopThatReadsItsOwnElementNeedsNoOtherThread) {
    steering->is_unaided = true;
    expect_all_polling_to_end();
}

// It ends the job, with the status 42 if it passes.
TEST_F(SteeredRma, DISABLED_RepliesThatArriveAfterAFailureAreNotWritten) {
    const auto cells = numbered(large);
    const auto flags = world.allocate<long>(large);
    const auto is_set = [&] { return std::atomic_ref(flags.local()[0]).load() != 0; };
    if (rank == 1) {
        EXPECT_TRUE(eventually(is_set));
        flags.put(0, 0, numbers(large));  // natively, after the reply
        std::ignore = eventually([] { return false; });
        return;
    }
    long small = 0;
    std::vector<long> got(large);
    steering->is_deaf = true;
    cells.start_get(1, 0, std::span(&small, 1));
    flags.put(1, 0, 1);
    EXPECT_TRUE(eventually(is_set));
    steering->fails = true;
    cells.start_get(1, 0, got);
    EXPECT_THROW(runtime.flush(), Error);
    steering->is_deaf = false;
    for (int i = 0; i < 1000; ++i) std::ignore = cells.get(0, 0);  // polls
    EXPECT_EQ(small, 0);
    runtime.abort(HasFailure() ? 1 : 42, "the test is over");
}

}  // namespace
}  // namespace tenon::test
