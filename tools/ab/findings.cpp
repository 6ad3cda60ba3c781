#include "tools/ab/findings.hpp"

#include "base/config/job_facts.hpp"
#include "tools/ab/trial_log.hpp"
#include "tools/json_text.hpp"
#include "tools/program.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <map>
#include <numeric>
#include <set>

namespace tenon::tools {
namespace {

using utils::Verdict;

constexpr std::array side_titles = {"A", "B"};
constexpr std::size_t most_warnings = 12;

double mean_of(const std::vector<double>& values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

std::string figure(double value) { return std::isfinite(value) ? fmt::format("{:.4g}", value) : "infinity"; }

Json finite_or_null(double value) { return std::isfinite(value) ? Json(value) : Json(); }

std::vector<std::string> warnings_of_trials(const Comparison& comparison) {
    std::map<std::pair<std::size_t, std::string>, int> counts;
    std::set<std::string> selections;
    for (const Trial& trial : comparison.trials) {
        for (const std::string& note : trial.notes) ++counts[{trial.side, note}];
        if (!trial.is_ok())
            ++counts[{trial.side,
                      trial.status == Trial::Status::failed ? "it failed: " + trial.detail : "it timed out"}];
        if (trial.is_ok()) selections.insert(trial.selected);
    }
    std::vector<std::string> warnings;
    for (const auto& [what, count] : counts) {
        if (warnings.size() == most_warnings) break;
        warnings.push_back(fmt::format("in {} trial{} of {}, {}", count, count == 1 ? "" : "s",
                                       side_titles.at(what.first), utils::printable(what.second)));
    }
    const auto only_selects = [](const base::Side& side) {
        return std::ranges::all_of(side, [](const auto& setting) {
            return std::ranges::count(framework::all_frameworks(), setting.first, &framework::Framework::name) != 0;
        });
    };
    if (comparison.sides[0] != comparison.sides[1] && std::ranges::all_of(comparison.sides, only_selects) &&
        selections.size() == 1 && !selections.contains("")) {
        warnings.push_back("both sides have selected the same components: " + utils::printable(*selections.begin()));
    }
    return warnings;
}

}  // namespace

std::optional<double> log_cost_ratio(const Trial& a, const Trial& b, bool higher_is_better) {
    if (!a.is_ok() && !b.is_ok()) return std::nullopt;
    if (!a.is_ok() || !b.is_ok()) return a.is_ok() ? HUGE_VAL : -HUGE_VAL;
    return (higher_is_better ? -1 : 1) * (std::log(b.value) - std::log(a.value));
}

Findings::Findings(const Comparison& its_comparison, double its_margin, std::size_t its_groups)
    : comparison(its_comparison), margin(its_margin), groups(its_groups), warnings(warnings_of_trials(comparison)) {
    const bool higher_is_better = comparison.measurement.higher_is_better;
    utils::PairedTest test(margin, groups);
    std::map<std::pair<std::string_view, std::uint64_t>, std::array<const Trial*, 2>> open_pairs;
    for (const Trial& trial : comparison.trials) {
        if (trial.pair == 0) continue;
        failures.at(trial.side) += trial.is_ok() ? 0U : 1U;
        if (trial.is_ok()) values.at(trial.side).push_back(trial.value);
        auto& pair = open_pairs[{trial.run, trial.pair}];
        pair.at(trial.side) = &trial;
        if (pair[0] == nullptr || pair[1] == nullptr) continue;
        if (const std::optional<double> cost = log_cost_ratio(*pair[0], *pair[1], higher_is_better)) {
            test.add(*cost);
            log_ratios.push_back(higher_is_better ? -*cost : *cost);
        }
        open_pairs.erase({trial.run, trial.pair});
    }
    const utils::Estimate logs = utils::estimate(log_ratios, groups);
    ratio = {std::exp(logs.least), std::exp(logs.median), std::exp(logs.most)};
    verdict = test.verdict();
    std::ranges::copy(comparison.remarks, std::back_inserter(warnings));
    if (verdict != Verdict::inconclusive) check_failures_and_means();
}

// The paired test judges the typical pair, and so overlooks rare bad trials. This withdraws the verdict if a side that
// wins or ties has at least two more failures than the other, and warns if its mean is worse. A single extra failure
// may be a node's fault, and only gets the warning that every failure gets.
void Findings::check_failures_and_means() {
    for (std::size_t side = 0; side < 2; ++side) {
        const std::size_t other = 1 - side;
        if (verdict == (side == 0 ? Verdict::b : Verdict::a)) continue;
        if (failures.at(side) > failures.at(other) + 1) {
            withheld_because = fmt::format("{} is {} where it works, but it fails more often", side_titles.at(side),
                                           has_winner() ? "ahead" : "level");
            verdict = Verdict::inconclusive;
            return;
        }
        if (values.at(side).empty() || values.at(other).empty()) continue;
        const double times = mean_of(values.at(side)) / mean_of(values.at(other));
        if ((comparison.measurement.higher_is_better ? 1 / times : times) > 1 + (has_winner() ? 0 : margin)) {
            warnings.push_back(
                fmt::format("{} {} the usual pair, but its mean is the worse one. Look at its worst trials",
                            side_titles.at(side), has_winner() ? "wins" : "ties"));
        }
    }
}

std::string Findings::measure() const {
    if (comparison.is_live) return "the job's seconds for each collective call, its own work included";
    const Measurement& measurement = comparison.measurement;
    return fmt::format(
        "{}; {} is better",
        measurement.metric.empty() ? "wall time in seconds" : "what " + utils::quote(measurement.metric) + " captures",
        measurement.higher_is_better ? "higher" : "lower");
}

std::string Findings::headline() const {
    if (verdict == Verdict::no_difference)
        return fmt::format("in the usual pair, the sides are within {:.3g}% of each other", 100 * margin);
    if (!withheld_because.empty()) return withheld_because;
    if (log_ratios.empty() && failures[0] != 0 && failures[1] != 0) return "both sides fail";
    if (verdict == Verdict::inconclusive) {
        return log_ratios.size() < utils::PairedTest::fewest_pairs
                   ? fmt::format("a verdict takes at least {} pairs", utils::PairedTest::fewest_pairs)
                   : "these pairs show neither a winner nor a tie";
    }
    const double times = winner() == 0 ? 1 / ratio.median : ratio.median;
    const std::string wins =
        fmt::format("{} wins, with {}", side_titles.at(winner()), base::describe(comparison.sides.at(winner())));
    if (times == 0 || !std::isfinite(times)) return wins + ": the other side fails";
    return fmt::format("{}: {:.3g}% {}", wins, 100 * std::abs(times - 1), times < 1 ? "lower" : "higher");
}

std::string Findings::jobs() const {
    std::set<std::string> conditions;
    for (std::size_t side = 0; side < 2; ++side) {
        for (const params::JobFacts& job : comparison.jobs_of(side)) conditions.insert('[' + job.as_condition() + ']');
    }
    return utils::join(std::vector(conditions.begin(), conditions.end()), " ");
}

std::vector<std::string> Findings::lines() const {
    std::vector<std::string> lines;
    if (comparison.is_live) {
        lines.push_back(fmt::format("jobs: {}, {} of them, by {} user{}", jobs(), comparison.runs, comparison.users,
                                    comparison.users == 1 ? "" : "s"));
    } else {
        lines.push_back("command: " + describe_command(comparison.measurement.command));
        if (!jobs().empty()) lines.push_back("jobs: " + jobs());
    }
    lines.push_back("measure: " + measure());
    if (!comparison.baseline.empty()) lines.push_back("both sides: " + base::describe(comparison.baseline));
    for (std::size_t side = 0; side < 2; ++side) {
        lines.push_back(fmt::format(
            "{}: {}{}; {}{}", side_titles.at(side), base::describe(comparison.sides.at(side)),
            comparison.selected.at(side).empty() ? "" : " (" + utils::printable(comparison.selected.at(side)) + ')',
            values.at(side).empty() ? "no value"
                                    : fmt::format("median {}, mean {}", figure(utils::median(values.at(side))),
                                                  figure(mean_of(values.at(side)))),
            failures.at(side) == 0 ? "" : fmt::format("; {} failed or timed out", failures.at(side))));
    }
    if (!log_ratios.empty()) {
        lines.push_back(fmt::format("B / A: {}, from {} to {} with {:.0f}% confidence, in {} pairs",
                                    figure(ratio.median), figure(ratio.least), figure(ratio.most),
                                    100 * utils::PairedTest::confidence, log_ratios.size()));
    }
    for (const std::string& warning : warnings) lines.push_back("warning: " + warning);
    lines.push_back(fmt::format("verdict: {} ({})", name_of(verdict), headline()));
    return lines;
}

Json Findings::json() const {
    Json result = {{"verdict", name_of(verdict)},
                   {"ratio", log_ratios.empty() ? Json() : finite_or_null(ratio.median)},
                   {"interval", {finite_or_null(ratio.least), finite_or_null(ratio.most)}},
                   {"confidence", utils::PairedTest::confidence},
                   {"margin", margin},
                   {"pairs", log_ratios.size()},
                   {"command", comparison.measurement.command},
                   {"metric", comparison.measurement.metric},
                   {"higher_is_better", comparison.measurement.higher_is_better}};
    for (std::size_t side = 0; side < 2; ++side) {
        const std::vector<double>& own = values.at(side);
        result[base::side_names.at(side)] = {{"settings", as_json(comparison.sides.at(side))},
                                             {"selected", comparison.selected.at(side)},
                                             {"median", own.empty() ? Json() : Json(utils::median(own))},
                                             {"mean", finite_or_null(mean_of(own))},
                                             {"failures", failures.at(side)}};
    }
    result["jobs"] = Json::array();
    for (const params::JobFacts& job : comparison.jobs_of(0)) result["jobs"].push_back(parse_json(base::json_of(job)));
    result["warnings"] = warnings;
    result["trials"] = Json::array();
    for (const Trial& trial : comparison.trials) result["trials"].push_back(as_json(trial));
    return result;
}

}  // namespace tenon::tools
