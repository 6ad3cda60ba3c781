// Named collectives. They pass under any pacer and any chunk size; PacerModes needs the settings that it names.
#include "test/api/job_test.hpp"
#include "tools/check/job_checks.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <thread>

namespace tenon::test {
namespace {

using testing::Each;

class Pacer : public JobTest {
protected:
    /// Expects `own` to be bit for bit the same as on rank 0.
    void expect_same_bits_everywhere(std::vector<float> own) const {
        std::vector<float> first = own;
        world.broadcast(first, 0);
        EXPECT_TRUE(std::ranges::equal(std::as_bytes(std::span(own)), std::as_bytes(std::span(first))));
    }

    const long rank_sum = size * (size - 1L) / 2;
};

TEST_F(Pacer, RandomOrdersSizesAndPrioritiesGiveTheRightResults) {
    EXPECT_EQ(check::check_named_collectives(world), "");
}

TEST_F(Pacer, ThreadsSubmitAndReuseTheirNamesAtOnce) {
    std::vector<std::jthread> threads;
    threads.reserve(3);
    for (int thread = 0; thread < 3; ++thread) {
        threads.emplace_back([&, thread] {
            for (long round = 0; round < 40; ++round) {
                std::vector<long> values(std::size_t{1} << (5 * thread), round + rank);
                world.allreduce_async(values, sum, {.name = "thread" + std::to_string(thread)}).get();
                EXPECT_THAT(values, Each(round * size + rank_sum));
            }
        });
    }
}

TEST_F(Pacer, TheWorkGoesOnWhileTheProgramNeverCallsTenon) {
    const auto done = world.allocate<int>(1);
    std::vector<int> values(300'000, 1);
    Future<void> future = world.allreduce_async(values, sum, {.name = "background"});
    if (rank == last) {
        future.get();
        for (int other = 0; other < size; ++other) done.put(other, 0, 1);
        runtime.flush();
    }
    EXPECT_TRUE(eventually([&] { return std::atomic_ref(done.local()[0]).load() == 1; }));
    if (rank != last) future.get();
    EXPECT_EQ(std::ranges::count(values, size), std::ssize(values));
}

TEST_F(Pacer, OneTeamCannotStallAnotherAndADroppedTeamFinishesItsCalls) {
    std::vector<int> late(10, 1);
    std::vector<int> prompt(100'000, 1);
    Future<void> stuck;
    {
        const Team twin = world.split(0, -rank);
        if (rank == 0) stuck = twin.allreduce_async(late, sum, {.name = "x", .priority = -9});
        world.allreduce_async(prompt, sum, {.name = "x"}).get();
        if (rank != 0) stuck = twin.allreduce_async(late, sum, {.name = "x"});
    }
    stuck.get();
    EXPECT_THAT(late, Each(size));
    EXPECT_EQ(prompt.back(), size);
}

TEST_F(Pacer, AnEmptyTensorCompletes) {
    std::vector<float> nothing;
    Future<void> future = world.allreduce_async(nothing, sum, {.name = "empty"});
    EXPECT_NO_THROW(future.get());
}

TEST_F(Pacer, AMismatchFailsOnAllRanksShowsBothAndLeavesTheNameUsable) {
    if (size == 1) GTEST_SKIP() << "it needs two ranks";
    const bool is_odd = rank == last;
    std::vector<int> ints(is_odd ? 4 : 3, 1);
    std::vector<int> three(3, 1);
    std::vector<float> floats(3);
    const auto error_of = [](Future<void> future) { return thrown_by<UsageError>([&] { future.get(); }); };
    const Named named{"w"};
    EXPECT_THAT(error_of(world.allreduce_async(ints, sum, named)), says("'w'", "of 3 signed", "of 4 signed"));
    EXPECT_THAT(error_of(is_odd ? world.allreduce_async(floats, sum, named) : world.allreduce_async(three, sum, named)),
                says("3 signed", "3 floating-point"));
    EXPECT_THAT(error_of(is_odd ? world.allreduce_async(three, max, named) : world.allreduce_async(three, sum, named)),
                says("with sum", "with max"));
    EXPECT_THAT(error_of(world.broadcast_async(three, is_odd ? 1 : 0, named)), says("from rank 0", "from rank 1"));
    EXPECT_THAT(error_of(world.broadcast_async(three, size, named)), says("out of range"));
    EXPECT_THAT(error_of(world.broadcast_async(three, 0, {})), says("its name has 0 bytes"));
    world.allreduce_async(three, sum, named).get();
    EXPECT_THAT(three, Each(size));
}

// The other ranks submit only after those two have had their error.
TEST_F(Pacer, AMismatchOfTwoRanksFailsBeforeTheOthersHaveSubmitted) {
    if (size < 3) GTEST_SKIP() << "it needs three ranks";
    const Team team = world.split(0, rank);
    std::vector<int> values(rank == last ? 4 : 3);
    const bool is_early = rank == last || rank == 1;
    if (!is_early) world.barrier();
    EXPECT_THAT(thrown_by<UsageError>([&] { team.allreduce_async(values, sum, {"w"}).get(); }),
                says("rank 1 ", "rank " + std::to_string(last), "of 3 signed", "of 4 signed"));
    if (is_early) world.barrier();
}

TEST_F(Pacer, ALoneSubmissionFailsOnceAnyOtherRankHasDroppedTheTeam) {
    if (size == 1) GTEST_SKIP() << "it needs two ranks";
    Team team = world.split(0, rank);
    std::vector<int> values(3);
    if (rank == last - 1) team = {};
    if (rank == last) {
        EXPECT_THAT(thrown_by<UsageError>([&] { team.allreduce_async(values, sum, {"lonely"}).get(); }),
                    says("rank " + std::to_string(last - 1), "has dropped the team"));
    }
    world.barrier();
}

TEST_F(Pacer, ANameSubmittedTwiceWhilePendingFailsOnAllRanks) {
    if (size == 1) GTEST_SKIP() << "it needs two ranks";
    const Team team = world.split(0, rank);
    std::vector<int> values(3, 1);
    std::vector<Future<void>> futures;
    for (int count = 0; rank == last && count < 2; ++count)
        futures.push_back(team.allreduce_async(values, sum, {"twice"}));
    team.allreduce_async(std::span(values).first(0), sum, {"both are out"}).get();
    if (rank != last) futures.push_back(team.allreduce_async(values, sum, {"twice"}));
    for (Future<void>& future : futures)
        EXPECT_THAT(thrown_by<UsageError>([&] { future.get(); }), says("'twice'", "twice while it was pending"));
}

// The other ranks submit "w" only after the collective named "both are out". Until then, the last rank's first call
// stays pending, so its second call is certain to be a duplicate.
class PacerDuplicate : public Pacer {
protected:
    void SetUp() override {
        if (size == 1) GTEST_SKIP() << "it needs two ranks";
    }

    void duplicate_on_last_rank() {
        if (rank == last) {
            first = submit(1);
            EXPECT_THAT(error_of(submit(2)), says("twice while it was pending", "next barrier"));
        }
        team.allreduce_async(std::span<int>(), sum, {"both are out"}).get();
    }

    Future<void> submit(std::size_t step) {
        values.at(step) = static_cast<int>(step);
        return team.allreduce_async(std::span(values).subspan(step, 1), sum, {"w"});
    }

    void expect_to_work(std::size_t step) {
        EXPECT_EQ(error_of(submit(step)), "(nothing was thrown)");
        EXPECT_EQ(values.at(step), static_cast<int>(step) * size);
    }

    static std::string error_of(Future<void> future) {
        return thrown_by<UsageError>([&] { future.get(); });
    }

    const Team team = world.split(0, rank);
    std::array<int, 8> values{};
    Future<void> first;
};

TEST_F(PacerDuplicate, TheNameWorksAgainAfterABarrierOrABlockingCollective) {
    for (int round = 0; round < 3; ++round) {
        duplicate_on_last_rank();
        EXPECT_THAT(error_of(rank == last ? std::move(first) : submit(1)), says("twice"));
        if (round == 0) team.barrier();
        if (round == 1) std::ignore = team.allreduce(1, sum);
        if (round == 2) team.broadcast(values, 0);
        expect_to_work(3);
        expect_to_work(4);
    }
}

TEST_F(PacerDuplicate, TheStepThatARankRanAheadToFailsOnAllAndPairsWithNoOther) {
    duplicate_on_last_rank();
    EXPECT_THAT(error_of(rank == last ? std::move(first) : submit(1)), says("twice"));
    if (rank != last) {
        EXPECT_THAT(error_of(submit(2)), says("twice"));
    }
    EXPECT_THAT(error_of(submit(3)), says("twice"));
    team.barrier();
    expect_to_work(4);
}

TEST_F(PacerDuplicate, AFirstCallThatComesAfterABarrierPairsWithNoLaterStep) {
    duplicate_on_last_rank();
    team.barrier();
    EXPECT_THAT(error_of(rank == last ? std::move(first) : submit(1)), says("twice"));
    EXPECT_THAT(error_of(submit(3)), says("twice"));
    team.barrier();
    expect_to_work(4);
}

// Timing decides whether a second call is a duplicate, and whether the first call has started by then.
TEST_F(PacerDuplicate, RanksThatRunAheadAtRandomNeverMixTheirSteps) {
    std::mt19937 own(static_cast<unsigned>(rank));
    for (int round = 0; round < 60; ++round) {
        std::array<Future<void>, 4> futures;
        const auto collect = [&](std::size_t step) {
            const bool has_failed = error_of(std::move(futures.at(step))).find("twice") != std::string::npos;
            EXPECT_EQ(values.at(step), static_cast<int>(step) * (has_failed ? 1 : size));
        };
        for (std::size_t step = 0, collected = 0; step < futures.size(); ++step) {
            futures.at(step) = submit(step);
            const bool waits = step + 1 == futures.size() || own() % 8 != 0;
            while (waits && collected <= step) collect(collected++);
        }
        team.barrier();
    }
    expect_to_work(5);
}

TEST_F(Pacer, ARankThatDropsTheTeamFailsWhatItHasNotSubmitted) {
    if (size == 1) GTEST_SKIP() << "it needs two ranks";
    for (const int quitter : {0, last}) {
        Team team = world.split(0, rank);
        std::vector<int> values(3);
        if (rank == quitter) {
            team = {};
        } else {
            EXPECT_THAT(thrown_by<UsageError>([&] { team.allreduce_async(values, sum, {"lonely"}).get(); }),
                        says("'lonely'", "rank " + std::to_string(quitter), "has dropped the team"));
        }
    }
}

TEST_F(Pacer, AnOperationThatThrowsFailsItsCallOnAllRanksAndNothingElse) {
    if (size == 1) GTEST_SKIP() << "it needs two ranks";
    const Team team = world.split(0, rank);
    // The reduction throws for a single element, so it may throw on only one rank.
    const auto refuse = [](int a, int b) { return a < 0 ? throw std::runtime_error("planted") : a + b; };
    for (const std::size_t count : {2U, 50'000U}) {
        std::vector<int> values(count, 1);
        std::vector<int> others(count, 1);
        values[1] = -1;
        Future<void> failing = team.allreduce_async(values, refuse, {"a"});
        team.allreduce_async(others, sum, {"b"}).get();
        EXPECT_THAT(thrown_by<std::exception>([&] { failing.get(); }), says("planted"));
        team.allreduce_async(others, refuse, {"a"}).get();
        EXPECT_EQ(std::ranges::count(others, size * size), std::ssize(others));
    }
    EXPECT_EQ(team.allreduce(1, sum), size);
}

using PacerModes = Pacer;

float awkward(int rank, std::size_t index) {
    return std::sin(static_cast<float>(index) * 0.37F + static_cast<float>(rank)) *
           std::exp2(static_cast<float>((rank * 5 + static_cast<int>(index)) % 9));
}

TEST_F(PacerModes, ReproducibleSumsAreThoseOfTheRanksInOrder) {
    if (runtime.parameter("pacer_reproducible") != "true") GTEST_SKIP() << "it needs pacer_reproducible";
    std::vector<std::vector<float>> tensors;
    for (const std::size_t count : {1U, 2U, 7U, 64U, 999U, 30'001U}) {
        std::vector<float>& tensor = tensors.emplace_back(count);
        for (std::size_t index = 0; index < count; ++index) tensor[index] = awkward(rank, index);
    }
    std::vector<Future<void>> futures;
    for (std::size_t turn = 0; turn < tensors.size(); ++turn) {
        std::vector<float>& tensor = tensors[(turn + static_cast<std::size_t>(rank)) % tensors.size()];
        futures.push_back(world.allreduce_async(tensor, sum, {std::to_string(tensor.size())}));
    }
    for (Future<void>& future : futures) future.get();
    for (const std::vector<float>& tensor : tensors) {
        std::vector<float> expected(tensor.size());
        for (int other = 0; other < size; ++other) {
            for (std::size_t index = 0; index < expected.size(); ++index) expected[index] += awkward(other, index);
        }
        EXPECT_TRUE(tensor == expected) << tensor.size();
    }
}

TEST_F(PacerModes, CompressionRoundsAlikeOnAllRanksAndLosesNothingOverTime) {
    if (runtime.parameter("pacer_compression") == "off" || size == 1) GTEST_SKIP() << "it needs pacer_compression";
    constexpr int rounds = 64;
    const std::array<std::size_t, 3> counts = {5, 300, 9001};
    std::vector<double> totals(5 + 300 + 9001);
    std::size_t rounded = 0;
    for (int round = 0; round < rounds; ++round) {
        std::vector<float> all(totals.size());
        for (std::size_t index = 0; index < all.size(); ++index) all[index] = awkward(rank, index);
        std::vector<Future<void>> futures;
        for (std::span rest(all); const std::size_t count : counts) {
            futures.push_back(world.allreduce_async(rest.first(count), sum, {"c" + std::to_string(count)}));
            rest = rest.subspan(count);
        }
        for (Future<void>& future : futures) future.get();
        expect_same_bits_everywhere(all);
        std::ranges::transform(totals, all, totals.begin(), std::plus());
        rounded += static_cast<std::size_t>(
            std::ranges::count_if(all, [](float one) { return (std::bit_cast<std::uint32_t>(one) & 0x1fff) == 0; }));
    }
    EXPECT_NEAR(static_cast<double>(rounded) / rounds / static_cast<double>(totals.size()),
                std::stod(runtime.parameter("pacer_compression_probability")), 0.15);

    // The rounding error that is still carried forward is at most half a unit in the last place (ULP) of each rank's
    // value and of the sum.
    const double last_place = runtime.parameter("pacer_compression") == "bf16" ? 0x1p-7 : 0x1p-10;
    std::size_t too_far = 0;
    for (std::size_t index = 0; index < totals.size(); ++index) {
        double exact = 0;
        double magnitude = 0x1p-10;
        for (int other = 0; other < size; ++other) {
            exact += awkward(other, index);
            magnitude += std::abs(awkward(other, index));
        }
        if (std::abs(totals[index] - rounds * exact) > 1.5 * last_place * magnitude) ++too_far;
    }
    EXPECT_EQ(too_far, 0U);

    std::vector<double> untouched(100, 0.1);
    world.allreduce_async(untouched, max, {"doubles"}).get();
    EXPECT_THAT(untouched, Each(0.1));
}

/// Draws every rank's values of one tensor for one step. They have one scale, mixed scales or extreme magnitudes, or
/// include values that are not finite.
std::vector<std::vector<float>> draw_tensor(std::mt19937& random, int ranks, std::size_t count) {
    using Limits = std::numeric_limits<float>;
    const auto kind = random() % 4;
    const auto draw_exponent = [&] { return static_cast<int>(random() % 277) - 149; };
    const int common = draw_exponent();
    const std::array<float, 6> limits = {
        Limits::max(), Limits::max() / static_cast<float>(ranks), 65504, 40000, Limits::denorm_min(), 0};
    std::vector<std::vector<float>> tensors(static_cast<std::size_t>(ranks), std::vector<float>(count));
    for (std::size_t index = 0; index < count; ++index) {
        const int exponent = kind == 1 ? draw_exponent() : common;
        const float limit = limits.at(random() % limits.size());
        for (std::vector<float>& tensor : tensors) {
            const float fraction = std::uniform_real_distribution<float>(-1, 1)(random);
            tensor[index] = kind != 2 ? std::ldexp(fraction, exponent) : fraction < -0.6F ? 0 : limit;
            if (kind == 3 && random() % 50 == 0)
                tensor[index] = fraction < 0 ? Limits::quiet_NaN() : Limits::infinity();
        }
    }
    return tensors;
}

// Each step reuses the names with another kind of values, so the rounding error that one step carries forward must not
// spoil the next.
TEST_F(PacerModes, CompressedSumsOfAnyScaleAreRightToThePrecisionOfTheFormat) {
    if (runtime.parameter("pacer_compression") == "off" || size == 1) GTEST_SKIP() << "it needs pacer_compression";
    const double last_place = runtime.parameter("pacer_compression") == "bf16" ? 0x1p-7 : 0x1p-10;
    const std::array<std::size_t, 5> counts = {1, 3, 40, 257, 2100};
    for (unsigned seed = 0; seed < 60; ++seed) {
        std::mt19937 random(seed);
        std::vector<std::vector<std::vector<float>>> inputs;
        std::vector<std::vector<float>> sums;
        std::vector<Future<void>> futures;
        for (const std::size_t count : counts) {
            sums.push_back(inputs.emplace_back(draw_tensor(random, size, count))[static_cast<std::size_t>(rank)]);
            futures.push_back(world.allreduce_async(sums.back(), sum, {"p" + std::to_string(count)}));
        }
        for (std::size_t tensor = 0; tensor < counts.size(); ++tensor) {
            futures[tensor].get();
            std::size_t wrong = 0;
            for (std::size_t index = 0; const float actual : sums[tensor]) {
                double exact = 0;
                double magnitude = 0;
                for (const std::vector<float>& input : inputs[tensor]) {
                    exact += input[index];
                    magnitude += std::abs(input[index]);
                }
                ++index;
                // For each value and for the sum, half a ULP of error is carried in from the last step, and half a ULP
                // is rounded off in this one.
                const bool is_close = std::abs(actual - exact) <= 2.02 * last_place * magnitude;
                const bool may_overflow = magnitude > std::numeric_limits<float>::max();
                const bool is_right = std::isnan(exact)   ? std::isnan(actual)
                                      : std::isinf(exact) ? !std::isfinite(actual)
                                                          : is_close || (may_overflow && !std::isfinite(actual));
                if (!is_right) ++wrong;
            }
            EXPECT_EQ(wrong, 0U) << "seed " << seed << ", " << counts.at(tensor) << " elements";
        }
        expect_same_bits_everywhere(sums.back());
    }
}

TEST_F(PacerModes, CompressionCarriesNothingFromASpikeForLong) {
    if (runtime.parameter("pacer_compression") == "off" || size == 1) GTEST_SKIP() << "it needs pacer_compression";
    const auto sum_of = [&](float own) {
        std::vector<float> values(8, own);
        world.allreduce_async(values, sum, {"spike"}).get();
        return values;
    };
    for (const float spike : {1.2345e30F, std::numeric_limits<float>::infinity(), std::nanf("")}) {
        sum_of(spike);
        for (int step = 0; step < 20; ++step) sum_of(1.5F);  // enough for one step to be compressed
        for (int step = 0; step < 5; ++step) EXPECT_THAT(sum_of(1.5F), Each(1.5F * static_cast<float>(size))) << spike;
    }
}

}  // namespace
}  // namespace tenon::test
