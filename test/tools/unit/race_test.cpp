#include "tools/tune/race.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

namespace tenon::tools {
namespace {

/// Runs one race among candidates with the given true costs, with 3% noise and time for 200 trials. A candidate whose
/// cost is 0 fails every trial.
struct SeededRace {
    SeededRace(const std::vector<double>& costs, unsigned seed) : trials(costs.size()) {
        std::mt19937_64 random(seed);
        const auto measure = [&](std::size_t candidate) {
            ++trials.at(candidate);
            const double cost = costs[candidate] * std::exp(std::normal_distribution(0.0, 0.03)(random));
            return cost == 0 ? std::nullopt : std::optional(cost);
        };
        winner = Race(
                     measure, [&] { return std::reduce(trials.begin(), trials.end()) / 200.0; }, random)
                     .winner_among(costs.size());
    }

    std::vector<int> trials;
    std::size_t winner;
};

TEST(Race, ItFindsTheBestAndSpendsLittleOnClearLosers) {
    for (unsigned seed = 0; seed < 100; ++seed) {
        const SeededRace race({1.5, 9, 1.3, 0, 1, 1.2, 2}, seed);
        EXPECT_EQ(race.winner, 4);
        EXPECT_EQ(race.trials[1] + race.trials[3], 2);
        EXPECT_LE(race.trials[6], 2);
    }
}

TEST(Race, AmongEqualsTheIncumbentMostlyStays) {
    int changes = 0;
    for (unsigned seed = 0; seed < 200; ++seed) changes += SeededRace(std::vector(12, 1.0), seed).winner == 0 ? 0 : 1;
    EXPECT_LE(changes, 10);
}

TEST(Race, ItKeepsToItsTimeAndReplacesAnIncumbentThatFails) {
    const SeededRace crowded(std::vector(500, 1.0), 1);
    EXPECT_LE(std::reduce(crowded.trials.begin(), crowded.trials.end()), 201);
    EXPECT_EQ(SeededRace({0, 5}, 1).winner, 1);
    EXPECT_EQ(SeededRace({5, 0, 0}, 1).winner, 0);
}

}  // namespace
}  // namespace tenon::tools
