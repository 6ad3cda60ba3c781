// Which of two sides costs less, from pairs of trials that each ran in a random order.
//
// If the order is a fair coin, the log of a pair's ratio is as likely to lie some way above the true ratio as below it,
// whatever the noise, its drift and its outliers. A gambler who bets on its side of a supposed ratio then plays a fair
// game, and by Ville's inequality multiplies the stake by 40 with a chance of at most 1 in 40, however long the game
// and however often it is looked at. So a ratio is ruled out once a bet against it has paid that much. See Ramdas,
// Grunwald, Vovk and Shafer, "Game-theoretic statistics and safe anytime-valid inference" (2023).
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace tenon::utils {

enum class Verdict : std::uint8_t { a, b, no_difference, inconclusive };

const char* name_of(Verdict verdict);

/// The wealth of bets that the true log ratio lies above a supposed one, and of bets that it lies below.
class EProcess {
public:
    explicit EProcess(double supposed) : supposed_(supposed) {}

    void add(double log_ratio);
    [[nodiscard]] bool shows_above() const { return has_paid(above_); }
    [[nodiscard]] bool shows_below() const { return has_paid(below_); }

private:
    /// The logs of the wealth of sixteen gamblers, who share the stake. One of them suits any level of noise.
    using Gamblers = std::array<double, 16>;

    static bool has_paid(const Gamblers& gamblers);

    double supposed_;
    Gamblers above_{};
    Gamblers below_{};
};

/// A log ratio is log(B's cost / A's cost). It is infinite if one side has failed.
class PairedTest {
public:
    static constexpr double confidence = 0.95;
    static constexpr int fewest_pairs = 7;  ///< that can decide
    static constexpr double usual_margin = 0.02;

    /// Sides that are within `margin` of each other, as a fraction, do not differ.
    explicit PairedTest(double margin = usual_margin);

    void add(double log_ratio);

    /// The side that costs less. It takes constant time, and may be asked after every pair.
    [[nodiscard]] Verdict verdict() const;

private:
    EProcess at_equal_;
    EProcess at_less_;
    EProcess at_more_;
};

/// Log ratios. A bound is infinite until there are pairs enough.
struct Estimate {
    double least;
    double median;
    double most;
};

/// The intervals after all numbers of pairs hold at once, with that confidence.
Estimate estimate(std::span<const double> log_ratios);

/// 0 if there are none.
double median(std::vector<double> values);

}  // namespace tenon::utils
