// The statistics and the verdict of a comparison, and their output as text or JSON.
#pragma once

#include "tools/ab/trial.hpp"
#include "tools/json_text.hpp"
#include "utils/paired_test.hpp"

namespace tenon::tools {

struct Findings {
    /// The comparison is one of `its_groups`, whose verdicts hold together.
    Findings(const Comparison& its_comparison, double its_margin, std::size_t its_groups = 1);

    [[nodiscard]] bool has_winner() const { return verdict == utils::Verdict::a || verdict == utils::Verdict::b; }
    [[nodiscard]] std::size_t winner() const { return verdict == utils::Verdict::a ? 0 : 1; }

    /// The report for people. Each line has the form "label: text".
    [[nodiscard]] std::vector<std::string> lines() const;
    [[nodiscard]] std::string headline() const;
    [[nodiscard]] std::string measure() const;
    [[nodiscard]] Json json() const;

    /// The jobs that were measured, as conditions of sections. Empty if they are not known.
    [[nodiscard]] std::string jobs() const;

    const Comparison& comparison;
    double margin;
    std::size_t groups;
    std::vector<double> log_ratios;  ///< log(B / A) of each pair. A trial without a value counts as infinitely bad
    utils::Verdict verdict = utils::Verdict::inconclusive;
    utils::Estimate ratio{};
    std::array<std::vector<double>, 2> values;
    std::array<std::size_t, 2> failures{};
    std::vector<std::string> warnings;
    std::string withheld_because;  ///< why the paired test's verdict was withdrawn; empty if it stands

private:
    void check_failures_and_means();
};

/// Returns log(cost of `b` / cost of `a`), so a negative result favours `b`. It is infinite if one trial has no value,
/// and nullopt if neither has one.
std::optional<double> log_cost_ratio(const Trial& a, const Trial& b, bool higher_is_better);

}  // namespace tenon::tools
