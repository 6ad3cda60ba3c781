// What a comparison shows.
#pragma once

#include "tools/ab/trial.hpp"
#include "tools/json_text.hpp"
#include "utils/paired_test.hpp"

namespace tenon::tools {

struct Findings {
    Findings(const Comparison& its_comparison, double its_margin);

    [[nodiscard]] bool has_winner() const { return verdict == utils::Verdict::a || verdict == utils::Verdict::b; }

    /// Paragraphs of one line each, for people.
    [[nodiscard]] std::vector<std::string> lines() const;
    [[nodiscard]] std::string headline() const;
    [[nodiscard]] std::string measure() const;
    [[nodiscard]] Json json() const;

    /// The winner's settings, with the evidence in comments.
    [[nodiscard]] std::string parameter_file() const;

    const Comparison& comparison;
    double margin;
    std::vector<double> log_ratios;  ///< of B's value to A's. A trial that has no value is infinitely bad
    utils::Verdict verdict = utils::Verdict::inconclusive;
    utils::Estimate ratio{};
    std::array<std::vector<double>, 2> values;
    std::array<std::size_t, 2> failures{};
    std::vector<std::string> warnings;
    std::string objection;  ///< to a verdict that the pairs alone would give

private:
    void look_beyond_the_usual_pair();
};

/// Of the costs of two trials, `b`'s to `a`'s. Nothing if neither has a value.
std::optional<double> log_cost_ratio(const Trial& a, const Trial& b, bool higher_is_better);

/// As a shell would read it.
std::string describe_command(const std::vector<std::string>& command);

}  // namespace tenon::tools
