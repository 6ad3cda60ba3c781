// A sequential statistical test of which of two sides, A and B, costs less. Its input is pairs of trials, each pair run
// in a random order. The result may be checked after every pair without raising the error rate.
//
// The method is testing by betting. If a fair coin picks the order, a pair's log ratio is distributed symmetrically
// about the true one, whatever the noise, its drift and its outliers. A bet on which side of the true ratio the next
// pair falls is then fair, and the wealth from such bets is a martingale. By Ville's inequality, the chance that the
// wealth ever grows 40-fold is at most 1 in 40. So a supposed ratio is rejected once betting against it has multiplied
// the wealth by 40. See Ramdas, Grunwald, Vovk and Shafer, "Game-theoretic statistics and safe anytime-valid inference"
// (2023).
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace tenon::utils {

enum class Verdict : std::uint8_t { a, b, no_difference, inconclusive };

const char* name_of(Verdict verdict);

/// Tests one supposed log ratio, with two e-processes: the wealth from betting that the true value is above it, and the
/// wealth from betting that it is below.
class EProcess {
public:
    /// If this is one of several `tests`, it asks for so much more evidence that all together err as rarely as one.
    explicit EProcess(double supposed, std::size_t tests = 1) : supposed_(supposed), tests_(tests) {}

    void add(double log_ratio);
    [[nodiscard]] bool shows_above() const { return rejects(above_); }
    [[nodiscard]] bool shows_below() const { return rejects(below_); }

private:
    /// The wealth of each of sixteen betting strategies. The test uses their mean, so that it works at any level of
    /// noise. A wealth is exp(log) * factor, and `add` moves the factor into the log before it can underflow.
    struct Wealth {
        double log = 0;
        double factor = 1;
    };
    using Wealths = std::array<Wealth, 16>;

    [[nodiscard]] bool rejects(const Wealths& wealths) const;

    double supposed_;
    std::size_t tests_;
    std::size_t bets_ = 0;
    Wealths above_{};
    Wealths below_{};
};

/// Decides between A and B. Each pair is given as log(B's cost / A's cost), which is infinite if one side has failed.
class PairedTest {
public:
    static constexpr double confidence = 0.95;
    static constexpr int fewest_pairs = 7;  ///< no verdict is possible with fewer
    static constexpr double usual_margin = 0.02;

    /// Costs that are within `margin` of each other, as a fraction, count as `no_difference`. If several `groups` are
    /// judged, the confidence holds for all of their verdicts together, by Bonferroni's correction.
    explicit PairedTest(double margin = usual_margin, std::size_t groups = 1);

    void add(double log_ratio);

    /// The side that costs less. It takes constant time, and may be asked after every pair.
    [[nodiscard]] Verdict verdict() const;

private:
    EProcess at_equal_;
    EProcess at_less_;
    EProcess at_more_;
};

/// The median log ratio and its confidence interval. A bound is infinite until there are enough pairs.
struct Estimate {
    double least;
    double median;
    double most;
};

/// Returns a confidence sequence: with probability PairedTest::confidence, the intervals after every number of pairs
/// all contain the true value.
Estimate estimate(std::span<const double> log_ratios, std::size_t groups = 1);

/// Returns 0 if there are no values.
double median(std::vector<double> values);

}  // namespace tenon::utils
