#include "tools/tune/race.hpp"

#include "utils/paired_test.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tenon::tools {
namespace {

/// The fraction of the time that the elimination rounds may use. The rest is for the paired trials.
constexpr double time_for_rounds = 0.6;
constexpr int most_rounds = 7;
constexpr std::size_t most_final_pairs = 16;
constexpr double least_gain = 0.04;

struct Candidate {
    std::size_t candidate;
    std::vector<double> log_costs = {};

    /// The mean of the log costs. Noise mostly makes a trial slower, so the worst third is left out.
    [[nodiscard]] double score() const {
        std::vector<double> best = log_costs;
        std::ranges::sort(best);
        best.resize(best.size() - best.size() / 3);
        return best.empty() ? HUGE_VAL
                            : std::accumulate(best.begin(), best.end(), 0.0) / static_cast<double>(best.size());
    }
};

}  // namespace

std::size_t Race::winner_among(std::size_t candidates) const {
    const std::size_t challenger = challenger_among(candidates);
    return challenger != 0 && beats_incumbent(challenger) ? challenger : 0;
}

std::size_t Race::challenger_among(std::size_t candidates) const {
    std::vector<Candidate> remaining;
    remaining.reserve(candidates);
    for (std::size_t candidate = 0; candidate < candidates; ++candidate) remaining.push_back({candidate});
    const auto challengers = [&] {
        return std::ranges::count_if(remaining, [](const Candidate& one) { return one.candidate != 0; });
    };

    for (int round = 1; round <= most_rounds && challengers() > (round > 2 ? 1 : 0) && time_used_() < time_for_rounds;
         ++round) {
        std::ranges::shuffle(remaining, random_);
        std::erase_if(remaining, [&](Candidate& contender) {
            if (time_used_() >= time_for_rounds) return contender.log_costs.empty();
            const std::optional<double> cost = measure_(contender.candidate);
            if (cost) contender.log_costs.push_back(std::log(*cost));
            return !cost;
        });
        std::ranges::sort(remaining, {}, &Candidate::score);
        const double cutoff = remaining.empty() ? 0 : remaining.front().score() + std::log(4.0) / (round * round);
        std::erase_if(remaining, [&](const Candidate& contender) { return contender.score() > cutoff; });
        if (round > 1)
            remaining.resize(std::min(remaining.size(), std::max<std::size_t>(2, (2 * remaining.size() + 2) / 3)));
    }
    const auto best = std::ranges::find_if(remaining, [](const Candidate& one) { return one.candidate != 0; });
    return best == remaining.end() ? 0 : best->candidate;
}

bool Race::beats_incumbent(std::size_t challenger) const {
    utils::PairedTest test(least_gain);
    std::vector<double> log_ratios;
    const auto is_ahead = [&] { return utils::median(log_ratios) < -least_gain; };
    while (test.verdict() == utils::Verdict::inconclusive && log_ratios.size() < most_final_pairs && time_used_() < 1) {
        std::array<std::optional<double>, 2> costs;
        const std::size_t first = random_() % 2;
        for (const std::size_t side : {first, 1 - first}) costs.at(side) = measure_(side == 0 ? 0 : challenger);
        if (!costs[1]) return false;
        test.add(log_ratios.emplace_back(costs[0] ? std::log(*costs[1] / *costs[0]) : -HUGE_VAL));
        if (log_ratios.size() >= 5 && utils::median(log_ratios) > -least_gain / 2) return false;
    }
    // Without a verdict, winning four pairs in five is enough, because `tenon tune` confirms its result afterwards.
    const auto wins = static_cast<std::size_t>(std::ranges::count_if(log_ratios, [](double one) { return one < 0; }));
    return is_ahead() &&
           (test.verdict() == utils::Verdict::b || (log_ratios.size() >= 3 && 5 * wins >= 4 * log_ratios.size()));
}

}  // namespace tenon::tools
