#include "utils/paired_test.hpp"

#include "test/support/property.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <iostream>
#include <random>

namespace tenon::utils {
namespace {

/// Simulates timings with 3% noise. The machine also drifts, is a third slower for some trials at a time, and now and
/// then takes up to five times as long.
class NoisyMachine {
public:
    explicit NoisyMachine(unsigned seed) : random_(seed) {}

    double log_ratio_of_a_pair(double true_ratio) {
        const bool is_b_first = chance(0.5);
        const double first = trial();
        const double second = trial();
        return std::log(true_ratio) + (is_b_first ? first - second : second - first);
    }

private:
    bool chance(double probability) { return std::bernoulli_distribution(probability)(random_); }

    double trial() {
        drift_ += 0.004;
        is_slow_ ^= chance(0.1);
        const double outlier = chance(0.05) ? std::log(std::uniform_real_distribution(1.5, 5.0)(random_)) : 0;
        return drift_ + (is_slow_ ? std::log(4.0 / 3) : 0) + outlier + std::normal_distribution(0.0, 0.03)(random_);
    }

    std::mt19937 random_;
    double drift_ = 0;
    bool is_slow_ = false;
};

/// How many of a thousand runs end in each verdict.
std::map<Verdict, int> verdicts_for(double true_ratio, int most_pairs) {
    std::map<Verdict, int> counts;
    for (unsigned seed = 0; seed < 1000; ++seed) {
        NoisyMachine machine(seed);
        PairedTest test;
        for (int pair = 0; pair < most_pairs && test.verdict() == Verdict::inconclusive; ++pair)
            test.add(machine.log_ratio_of_a_pair(true_ratio));
        ++counts[test.verdict()];
    }
    for (const auto& [verdict, count] : counts) std::cout << name_of(verdict) << ' ' << count << '\n';
    return counts;
}

TEST(PairedTest, AAgainstANamesAWinnerInAtMostFivePercentOfRunsHoweverLong) {
    for (const int most_pairs : {40, 400}) {
        std::map<Verdict, int> counts = verdicts_for(1, most_pairs);
        EXPECT_LE(counts[Verdict::a] + counts[Verdict::b], 50);
        EXPECT_TRUE(most_pairs == 40 || counts[Verdict::no_difference] >= 900);
    }
}

TEST(PairedTest, FivePercentIsFoundInNineRunsOfTenWithinFortyPairs) {
    EXPECT_GE(verdicts_for(1.05, 40)[Verdict::a], 900);
    EXPECT_GE(verdicts_for(1 / 1.05, 40)[Verdict::b], 900);
}

/// In how many of a thousand campaigns any of 20 equal groups gets a winner, if one looks after every pair.
int campaigns_with_a_winner(std::size_t groups_corrected_for) {
    int count = 0;
    for (unsigned campaign = 0; campaign < 1000; ++campaign) {
        bool has_winner = false;
        for (unsigned group = 0; group < 20 && !has_winner; ++group) {
            NoisyMachine machine(20 * campaign + group);
            PairedTest test(PairedTest::usual_margin, groups_corrected_for);
            for (int pair = 0; pair < 100 && !has_winner; ++pair) {
                test.add(machine.log_ratio_of_a_pair(1));
                const Verdict verdict = test.verdict();
                has_winner = verdict == Verdict::a || verdict == Verdict::b;
            }
        }
        count += has_winner ? 1 : 0;
    }
    std::cout << "corrected for " << groups_corrected_for << ": " << count << '\n';
    return count;
}

TEST(PairedTest, SimulatedCampaignsOfTwentyEqualGroupsNameAWinnerInAtMostFivePercent) {
    EXPECT_LE(campaigns_with_a_winner(20), 50);
    EXPECT_GT(campaigns_with_a_winner(1), 250);
}

TEST(PairedTest, TheIntervalHoldsTheTrueRatioAtEveryLook) {
    int misses = 0;
    for (unsigned seed = 0; seed < 100; ++seed) {
        NoisyMachine machine(seed);
        std::vector<double> ratios;
        bool has_missed = false;
        while (ratios.size() < 40) {
            for (int pair = 0; pair < 5; ++pair) ratios.push_back(machine.log_ratio_of_a_pair(1.2));
            const Estimate found = estimate(ratios);
            has_missed |= found.least > std::log(1.2) || found.most < std::log(1.2);
        }
        misses += has_missed ? 1 : 0;
        EXPECT_LT(estimate(ratios).most - estimate(ratios).least, 0.2);
    }
    EXPECT_LE(misses, 5);
}

TEST(PairedTest, EvenAClearCaseTakesTheFewestPairs) {
    for (const auto& [log_ratio, verdict] : {std::pair(HUGE_VAL, Verdict::a), {-3.0, Verdict::b}}) {
        PairedTest test;
        for (int pair = 0; pair < PairedTest::fewest_pairs; ++pair) {
            EXPECT_EQ(test.verdict(), Verdict::inconclusive);
            test.add(log_ratio);
        }
        EXPECT_EQ(test.verdict(), verdict);
    }
}

RC_GTEST_PROP(PairedTest, SwappingTheSidesMirrorsAllAndAWinnerLiesOutsideTheInterval,
              (const std::vector<std::int8_t>& percents, std::int8_t shift)) {
    std::array<PairedTest, 2> tests;
    std::array<std::vector<double>, 2> ratios;
    for (const auto percent : percents) {
        tests[0].add(ratios[0].emplace_back((percent + shift) / 100.0));
        tests[1].add(ratios[1].emplace_back(-ratios[0].back()));
    }
    const Estimate found = estimate(ratios[0]);
    RC_ASSERT(found.least == -estimate(ratios[1]).most);
    RC_ASSERT((found.least <= found.median && found.median <= found.most));
    RC_ASSERT((tests[0].verdict() == Verdict::a) == (tests[1].verdict() == Verdict::b));
    RC_ASSERT((tests[0].verdict() != Verdict::a || found.least >= 0));
}

}  // namespace
}  // namespace tenon::utils
