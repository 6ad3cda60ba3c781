#include "utils/paired_test.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace tenon::utils {
namespace {

// Each strategy combines a scale and a fraction. It bets up to that fraction of its wealth, and less on a difference
// that is small compared with its scale.
constexpr std::array bet_scales = {0.002, 0.012, 0.05, 0.2};
constexpr std::array bet_fractions = {0.25, 0.5, 0.75, 0.95};

constexpr std::size_t bets_per_log = 64;
constexpr double widest_log_ratio = 64;

/// Finds, by bisection, the lowest log ratio that the pairs do not reject as too low. `sign` -1 mirrors the pairs.
double lower_bound_of(std::span<const double> log_ratios, double sign, std::size_t groups) {
    const auto is_too_low = [&](double supposed) {
        EProcess process(supposed, groups);
        for (const double log_ratio : log_ratios) process.add(sign * log_ratio);
        return process.shows_above();
    };
    double low = -widest_log_ratio;
    double high = widest_log_ratio;
    if (!is_too_low(low)) return -std::numeric_limits<double>::infinity();
    if (is_too_low(high)) return std::numeric_limits<double>::infinity();
    while (high - low > 1e-5) {
        const double middle = (low + high) / 2;
        (is_too_low(middle) ? low : high) = middle;
    }
    return low;
}

}  // namespace

const char* name_of(Verdict verdict) {
    return std::array{"a", "b", "no_difference", "inconclusive"}.at(static_cast<std::size_t>(verdict));
}

void EProcess::add(double log_ratio) {
    for (std::size_t strategy = 0; const double scale : bet_scales) {
        const double score = std::tanh((log_ratio - supposed_) / scale);
        for (const double fraction : bet_fractions) {
            above_.at(strategy).factor *= 1 + fraction * score;
            below_.at(strategy++).factor *= 1 - fraction * score;
        }
    }
    if (++bets_ % bets_per_log != 0) return;
    for (Wealths* wealths : {&above_, &below_}) {
        for (Wealth& wealth : *wealths) wealth = {wealth.log + std::log(wealth.factor), 1};
    }
}

bool EProcess::rejects(const Wealths& wealths) const {
    const auto add_wealth = [](double sum, Wealth one) {
        return sum + std::exp(std::min(one.log, 500.0)) * one.factor;
    };
    const double wealth = std::accumulate(wealths.begin(), wealths.end(), 0.0, add_wealth) / std::tuple_size_v<Wealths>;
    return wealth >= 2 * static_cast<double>(tests_) / (1 - PairedTest::confidence);
}

PairedTest::PairedTest(double margin, std::size_t groups)
    : at_equal_(0, groups), at_less_(-std::log1p(margin), groups), at_more_(std::log1p(margin), groups) {}

void PairedTest::add(double log_ratio) {
    for (EProcess* process : {&at_equal_, &at_less_, &at_more_}) process->add(log_ratio);
}

Verdict PairedTest::verdict() const {
    if (at_less_.shows_above() && at_more_.shows_below()) return Verdict::no_difference;
    if (at_equal_.shows_above() == at_equal_.shows_below()) return Verdict::inconclusive;
    return at_equal_.shows_above() ? Verdict::a : Verdict::b;
}

Estimate estimate(std::span<const double> log_ratios, std::size_t groups) {
    const double least = lower_bound_of(log_ratios, 1, groups);
    const double most = -lower_bound_of(log_ratios, -1, groups);
    const auto [low, high] = std::minmax(least, most);
    return {low, std::clamp(median({log_ratios.begin(), log_ratios.end()}), low, high), high};
}

double median(std::vector<double> values) {
    if (values.empty()) return 0;
    std::ranges::sort(values);
    const double middle = (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
    return std::isnan(middle) ? 0 : middle;  // between two infinities
}

}  // namespace tenon::utils
