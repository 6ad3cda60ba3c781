#include "tools/tune/tune.hpp"

#include "mca_params/file_writer.hpp"
#include "tools/ab/findings.hpp"
#include "tools/ab/html_report.hpp"
#include "tools/ab/winner_file.hpp"
#include "tools/exit_status.hpp"
#include "tools/json_text.hpp"
#include "tools/status_line.hpp"
#include "tools/tune/race.hpp"
#include "tools/tune/search_space.hpp"
#include "utils/output_file.hpp"
#include "utils/random_token.hpp"
#include "utils/text.hpp"

#include <iostream>

namespace tenon::tools {
namespace {

constexpr std::chrono::seconds usual_budget{100};
constexpr const char* usual_file = "tenon-tuned.conf";
constexpr int most_confirming_pairs = 40;

class Tuner {
public:
    Tuner(const TuneOptions& options, const JobSettings& current)
        : budget_(options.trials.budget.value_or(usual_budget)),
          space_(options, current),
          workload_(options, current),
          confirmation_{.measurement = workload_.measurement_of(workload_.benchmarks())} {}

    void search() {
        profile_ = workload_.profile({}, time_left());
        const Seconds one_run = Clock::now() - start_;
        for_confirming_ = std::clamp(24 * one_run, 0.2 * budget_, 0.5 * budget_);
        if (for_confirming_ < 2 * utils::PairedTest::fewest_pairs * one_run)
            status_.report(
                fmt::format("one run takes {:.3g} s, so the --budget is too short to search and to confirm. Give at "
                            "least {:.0f} s.",
                            one_run.count(), 100 * one_run.count()));
        if (profile_.records.empty())
            status_.report("no Tenon job left a receipt, so the search cannot tell which settings have an effect.");

        space_.narrow_to(profile_);
        const std::vector<Stage> stages = space_.stages(workload_, profile_);
        for (auto stage = stages.begin(); stage != stages.end(); ++stage) {
            const auto has_candidates = [&](const Stage& one) { return candidates_of(one).size() > 1; };
            if (!has_candidates(*stage)) continue;
            // Most stages need less than an even share of the time, so each may use up to about twice that.
            const auto shares = static_cast<double>(std::count_if(stage, stages.end(), has_candidates) + 1) / 2;
            decide(*stage, (time_left() - for_confirming_) / shares);
        }
        if (steps_.empty())
            throw UsageError(
                "there is nothing to try: what --vary and --keep leave belongs to no component that the job selects");
    }

    /// Compares the best tuning with the current settings. It uses new trials, because the search's own are biased
    /// towards the candidates that were lucky.
    const Comparison& confirm() {
        confirmation_.sides[1].assign(best_.begin(), best_.end());
        utils::PairedTest test;
        for (std::uint64_t pair = 1;
             !best_.empty() && pair <= most_confirming_pairs && test.verdict() == utils::Verdict::inconclusive;
             ++pair) {
            status_.show(1 - time_left() / budget_, "confirming");
            std::array<Trial, 2> trials;
            const std::size_t first = random_() % 2;
            for (const std::size_t side : {first, 1 - first}) {
                trials.at(side) =
                    workload_.run(side == 0 ? Tuning() : best_, workload_.benchmarks(), time_left()).trial;
                if (time_left().count() <= 0) return confirmation_;
                trials.at(side).pair = pair;
                trials.at(side).side = side;
            }
            confirmation_.trials.insert(confirmation_.trials.end(), {trials.at(first), trials.at(1 - first)});
            if (const auto cost = log_cost_ratio(trials[0], trials[1], confirmation_.measurement.higher_is_better))
                test.add(*cost);
        }
        status_.clear();
        return confirmation_;
    }

    [[nodiscard]] const std::vector<std::string>& steps() const { return steps_; }
    [[nodiscard]] int left_undecided() const { return left_undecided_; }
    [[nodiscard]] base::Side best() const { return {best_.begin(), best_.end()}; }

private:
    using Clock = std::chrono::steady_clock;
    using Seconds = std::chrono::duration<double>;

    [[nodiscard]] std::chrono::nanoseconds time_left() const {
        return std::chrono::ceil<std::chrono::nanoseconds>(budget_ - (Clock::now() - start_));
    }

    [[nodiscard]] std::vector<Tuning> candidates_of(const Stage& stage) const {
        std::vector<Tuning> tunings = {best_};
        for (const Tuning& candidate : stage.candidates(best_)) {
            if (const Tuning simple = space_.simplified(candidate); std::ranges::count(tunings, simple) == 0)
                tunings.push_back(simple);
        }
        return tunings;
    }

    [[nodiscard]] base::Side changes_in(const Tuning& tuning) const {
        base::Side changes;
        std::ranges::set_difference(tuning, best_, std::back_inserter(changes));
        return changes;
    }

    void decide(const Stage& stage, Seconds allowance) {
        const std::vector<Tuning> tunings = candidates_of(stage);
        const Clock::time_point start = Clock::now();
        int trials = 0;
        std::vector<RunRecords> records(tunings.size());
        const auto measure = [&](std::size_t index) -> std::optional<double> {
            status_.show(1 - time_left() / budget_, stage.title);
            ++trials;
            auto outcome = workload_.run(tunings[index], stage.focus, time_left());
            records[index] = std::move(outcome.records);
            if (!outcome.trial.is_ok() && time_left().count() > 0 && failures_.insert(outcome.trial.detail).second)
                status_.report(
                    fmt::format("{} drops out: {}.", base::describe(changes_in(tunings[index])), outcome.trial.detail));
            // A candidate counts as ineffective only if all of its changes are. One change may disable another, as when
            // the defaults reset a component's parameter and also deselect that component.
            const base::Side changes = changes_in(tunings[index]);
            const bool is_idle =
                !changes.empty() && records[index].ineffective_settings(changes).size() == changes.size();
            if (!outcome.trial.is_ok() || is_idle) return std::nullopt;
            return confirmation_.measurement.higher_is_better ? 1 / outcome.trial.value : outcome.trial.value;
        };
        // A stage needs one elimination round and the paired trials, even beyond its share of the time. It is better to
        // leave later stages undecided than to give every stage too few trials.
        const auto fewest_trials = static_cast<double>(2 * tunings.size() + 10);
        bool is_cut_short = false;
        const auto time_used = [&] {
            is_cut_short = time_left() <= for_confirming_;
            return is_cut_short ? 1 : std::min((Clock::now() - start) / allowance, trials / fewest_trials);
        };
        const std::size_t winner = Race(measure, time_used, random_).winner_among(tunings.size());

        const bool is_open = winner == 0 && is_cut_short && trials < fewest_trials;
        left_undecided_ += is_open ? 1 : 0;
        const std::string outcome = is_open                               ? "out of time"
                                    : winner == 0                         ? "no change"
                                    : changes_in(tunings[winner]).empty() ? "as at the start"
                                                                          : base::describe(changes_in(tunings[winner]));
        steps_.push_back(
            fmt::format("{}: {} (candidates: {}, trials: {})", stage.title, outcome, tunings.size() - 1, trials));
        status_.report(steps_.back());
        best_ = tunings[winner];
        if (winner != 0) profile_.records = std::move(records[winner]);
    }

    const Clock::time_point start_ = Clock::now();
    const Seconds budget_;
    Seconds for_confirming_{};
    SearchSpace space_;
    Workload workload_;
    Workload::Profile profile_;
    Comparison confirmation_;
    StatusLine status_;
    std::mt19937_64 random_{utils::random_token()};
    Tuning best_;
    std::vector<std::string> steps_;
    std::set<std::string> failures_;
    int left_undecided_ = 0;
};

void warn_of_stronger_settings(const base::Side& tuning, const JobSettings& current) {
    for (const params::Setting& setting : base::settings_of(tuning)) {
        const params::Parameter& parameter = current.configuration->parameters().at(setting.name);
        if (parameter.origin.source > params::Source::tune_file)
            utils::report(parameter.describe() + " would hide the file's value. Drop it when you use the file.");
    }
}

int conclude(const TuneOptions& options, const JobSettings& current, const Comparison& confirmation,
             const Tuner& tuner) {
    const std::vector<std::string>& steps = tuner.steps();
    const std::string file = options.trials.parameter_file.value();
    const Findings findings(confirmation, utils::PairedTest::usual_margin);
    const bool is_confirmed = findings.verdict == utils::Verdict::b;
    std::string summary = is_confirmed ? "the search's winner is confirmed"
                          : confirmation.sides[1].empty()
                              ? "the search has found nothing better than the current settings"
                              : "fresh trials do not confirm the search's winner, so the current settings stand";
    if (tuner.left_undecided() != 0)
        summary +=
            fmt::format(". The --budget has left {} of its {} decisions open", tuner.left_undecided(), steps.size());
    std::string text = params::comment_line("tenon tune: " + summary + '.');
    for (const std::string& step : steps) text += params::comment_line("  " + step);
    if (is_confirmed) {
        text += winner_file({&findings, 1}, file, current);
    } else if (!confirmation.sides[1].empty()) {
        for (const std::string& line : findings.lines()) text += params::comment_line(line);
    }
    std::error_code error;
    const bool writes = is_confirmed || !std::filesystem::exists(file, error);
    if (writes) utils::replace_file(file, text);
    if (options.trials.report_file) utils::replace_file(*options.trials.report_file, html_report({&findings, 1}));
    if (is_confirmed) warn_of_stronger_settings(confirmation.sides[1], current);

    if (options.trials.as_json) {
        Json result = findings.json();
        result["confirmed"] = is_confirmed;
        result["steps"] = steps;
        result["file"] = writes ? Json(file) : nullptr;
        std::cout << json_page(result);
    } else {
        for (const std::string& line : confirmation.sides[1].empty() ? std::vector<std::string>() : findings.lines())
            std::cout << line << '\n';
        std::cout << fmt::format("{} {}: {}.\n", writes ? "wrote" : "kept", file, summary);
    }
    return success;
}

}  // namespace

int tune(const TuneOptions& given) {
    TuneOptions options = given;
    std::error_code error;
    if (!options.trials.parameter_file && std::filesystem::exists(usual_file, error))
        throw UsageError(fmt::format("{} exists. Name it with --write to replace it, or name another", usual_file));
    options.trials.parameter_file = options.trials.parameter_file.value_or(usual_file);
    options.trials.check();
    const JobSettings current(options.trials.settings);
    options.trials.refuse_to_replace(current);
    Tuner tuner(options, current);
    try {
        tuner.search();
        return conclude(options, current, tuner.confirm(), tuner);
    } catch (const Interrupted& interrupted) {
        utils::report("interrupted, so nothing is written. The best so far, which `tenon ab` could confirm: " +
                      base::describe(tuner.best()));
        return 128 + interrupted.signal;
    }
}

}  // namespace tenon::tools
