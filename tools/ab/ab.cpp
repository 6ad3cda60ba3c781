#include "tools/ab/ab.hpp"

#include "base/config/configure.hpp"
#include "mca_params/file_writer.hpp"
#include "mca_params/text_file.hpp"
#include "mca_params/values.hpp"
#include "tools/ab/findings.hpp"
#include "tools/ab/groups.hpp"
#include "tools/ab/html_report.hpp"
#include "tools/ab/log_reader.hpp"
#include "tools/ab/trial_log.hpp"
#include "tools/ab/trial_runner.hpp"
#include "tools/ab/winner_file.hpp"
#include "tools/exit_status.hpp"
#include "tools/json_text.hpp"
#include "tools/program.hpp"
#include "tools/review/review.hpp"
#include "tools/run/rank_process.hpp"
#include "tools/status_line.hpp"
#include "utils/output_file.hpp"
#include "utils/random_token.hpp"
#include "utils/text.hpp"

#include <fmt/chrono.h>

#include <iostream>

namespace tenon::tools {
namespace {

// When both sides fail this often in a row, the fault is not in their settings.
constexpr int most_failed_pairs = 3;

base::Side parse_side(const std::vector<std::string>& words, const std::string& option) {
    base::Side side;
    for (const std::string& word : words) {
        const std::size_t equals = word.find('=');
        if (word.starts_with('@')) {
            const std::string home = utils::value_of(utils::read_environment(), "HOME");
            const std::string file = params::expand_home(word.substr(1), home).value_or(word.substr(1));
            std::ranges::move(base::side_in(params::read_file(file), file), std::back_inserter(side));
        } else if (equals == std::string::npos || equals == 0 || word.starts_with('[')) {
            throw UsageError(fmt::format("{} {} is neither NAME=VALUE nor @FILE", option, utils::quote(word)));
        } else {
            side.emplace_back(word.substr(0, equals), word.substr(equals + 1));
        }
    }
    return side;
}

/// Validates a side's settings, and returns them in canonical form. Messages name `option` as their origin.
base::Side validated(const base::Side& side, const std::string& option, const JobSettings& current) {
    const std::vector<params::Setting> own = base::settings_of(side, {params::Source::environment, option});
    for (const std::string& condition : conditions_in(own)) {
        params::Settings settings = base::gather_settings(current.environment);
        std::ranges::copy(in_section(own, condition), std::back_inserter(settings.values));
        const auto configuration = base::configure(std::move(settings), current.environment);
        base::refuse_new_problems(*configuration, *current.configuration);
        for (const params::Setting& setting : own) {
            const params::Parameter* parameter = configuration->parameters().find(setting.name);
            if (setting.condition != condition || parameter == nullptr ||
                parameter->parts.back().origin.source <= params::Source::environment)
                continue;
            utils::report(fmt::format("{} {} will have no effect: it is hidden by {}.", option,
                                      base::describe(base::side_of({&setting, 1})), parameter->describe()));
        }
    }
    return base::in_canonical_form(side, current.configuration->parameters());
}

/// The settings that apply to both sides: every parameter that is set anywhere.
base::Side baseline_of(const JobSettings& current) {
    base::Side baseline;
    for (const params::Parameter& parameter : current.configuration->parameters().parameters()) {
        if (parameter.origin.source != params::Source::default_value)
            baseline.emplace_back(parameter.declaration.name, parameter.value.text);
    }
    std::ranges::sort(baseline);
    return baseline;
}

/// A log holds U+FFFD in place of each byte that was not UTF-8, so such a comparison would run as another one.
bool has_lost_bytes(const Comparison& logged) {
    std::string text = utils::join(logged.measurement.command, " ") + logged.measurement.metric;
    for (const base::Side& side : logged.sides) text += base::describe(side);
    return text.find("\xef\xbf\xbd") != std::string::npos;
}

/// Builds the comparison that the options ask for. If a log is resumed, the options must either match the comparison in
/// that log or leave it unspecified.
Comparison comparison_for(const AbOptions& options, const JobSettings& current) {
    std::error_code error;
    Comparison asked{.measurement = options.trials.measurement,
                     .baseline = baseline_of(current),
                     .folder = utils::printable(std::filesystem::current_path(error).native())};
    const bool has_log = options.resumes && std::filesystem::file_size(*options.log, error) != 0 &&
                         (!error || asked.measurement.command.empty());
    std::vector<Comparison> in_log = has_log ? read_logs({*options.log}) : std::vector{asked};
    Comparison& logged = in_log.front();
    if (in_log.size() > 1) throw UsageError("that log has several comparisons. Read it with --from");
    if (logged.is_live) throw UsageError("that is the log of a live experiment. Read it with --from");
    if (has_log && has_lost_bytes(logged)) {
        throw UsageError(
            fmt::format("{} cannot be resumed: its command or a setting was not UTF-8, so the log does not hold it "
                        "exactly. Read it with --from, or begin anew with the command in a script",
                        utils::quote(*options.log)));
    }
    for (std::size_t side = 0; side < 2; ++side) {
        const std::string option = std::string("--") + base::side_names.at(side);
        const bool is_given = !options.sides.at(side).empty();
        asked.sides.at(side) =
            validated(is_given ? parse_side(options.sides.at(side), option) : logged.sides.at(side), option, current);
        if (!options.trials.parameter_file) continue;
        for (const params::Setting& setting : base::settings_of(asked.sides.at(side)))
            params::setting_line(setting.name, setting.value);
    }
    if (asked.measurement.command.empty()) asked.measurement.command = logged.measurement.command;
    if (asked.measurement.metric.empty()) asked.measurement.metric = logged.measurement.metric;
    asked.measurement.higher_is_better |= logged.measurement.higher_is_better;
    if (has_log && (asked.sides != logged.sides || asked.measurement != logged.measurement)) {
        throw UsageError(fmt::format("{} compares {} with {} on `{}`. To go on with that, give only --resume",
                                     utils::quote(*options.log), base::describe(logged.sides[0]),
                                     base::describe(logged.sides[1]), describe_command(logged.measurement.command)));
    }
    if (has_log && (asked.baseline != logged.baseline || asked.folder != logged.folder)) {
        throw UsageError(fmt::format("{} was begun in {}, with {} beneath both sides. Go on from there, with the same",
                                     utils::quote(*options.log), utils::quote(logged.folder),
                                     logged.baseline.empty() ? "no setting" : base::describe(logged.baseline)));
    }
    if (asked.measurement.command.empty()) throw UsageError("there is no command to run. See `tenon ab --help`.");
    check_metric(asked.measurement.metric);
    find_program(asked.measurement.command.front(), current.environment);
    asked.trials = std::move(logged.trials);
    return asked;
}

/// Returns the command that resumes this run: the same options, with `--resume log`.
std::vector<std::string> resume_command(const std::vector<std::string>& words, const std::string& log) {
    std::vector<std::string> command = {"tenon", "ab", "--resume", log};
    const auto end_of_options = std::ranges::find(words, "--");
    for (auto word = words.begin(); word != end_of_options; ++word) {
        if ((*word == "--log" || *word == "--resume") && word + 1 != end_of_options) {
            ++word;
        } else if (!word->starts_with("--log=") && !word->starts_with("--resume=")) {
            command.push_back(*word);
        }
    }
    return command;
}

std::filesystem::path usual_log() {
    const std::filesystem::path folder = ::access(".", W_OK) == 0 ? "" : std::filesystem::temp_directory_path();
    return folder / fmt::format("tenon-ab-{:%Y%m%d-%H%M%S}-{:04x}.jsonl", fmt::localtime(std::time(nullptr)),
                                utils::random_token() >> 48);
}

/// Runs and logs pairs of trials until there is a verdict, a limit is reached, or both sides keep failing. Pair 0 is a
/// warm-up.
class PairLoop {
public:
    PairLoop(const AbOptions& options, const JobSettings& current, Comparison& comparison, TrialLog& log)
        : options_(options),
          environment_(environment_of_trials(current)),
          comparison_(comparison),
          log_(log),
          runner_(log.path().parent_path()) {}

    void run() {
        for (int failed_pairs = 0, pair = 0; failed_pairs < most_failed_pairs; ++pair) {
            const Findings findings(comparison_, options_.margin);
            const std::size_t done = findings.log_ratios.size();
            if (findings.verdict != utils::Verdict::inconclusive || std::cmp_greater_equal(done, options_.most_pairs))
                return;
            if (run_.empty()) run_ = log_.begin_run(comparison_);
            status_.show(static_cast<double>(done) / options_.most_pairs,
                         pair == 0 ? "warming up"
                                   : fmt::format("{} of at most {} pairs; B / A {:.3g} to {:.3g}", done,
                                                 options_.most_pairs, findings.ratio.least, findings.ratio.most));
            const std::size_t first = utils::random_token() % 2;
            for (const std::size_t side : {first, 1 - first}) {
                if (!run_trial(static_cast<std::uint64_t>(pair), side))
                    return status_.report("the --budget is used up.");
            }
            failed_pairs =
                std::ranges::any_of(std::span(comparison_.trials).last(2), &Trial::is_ok) ? 0 : failed_pairs + 1;
        }
        status_.report("both sides keep failing, so the trials end here.");
    }

private:
    using Clock = std::chrono::steady_clock;

    [[nodiscard]] bool has_hung(const Trial& trial) const {
        const auto is_far_shorter = [&](const Trial& earlier) { return 10 * earlier.seconds < trial.seconds; };
        return !comparison_.trials.empty() && std::ranges::all_of(comparison_.trials, is_far_shorter);
    }

    /// Returns false if the budget ran out before the trial ended. Such a trial does not count as a failure of its
    /// side, unless it has hung: it took over ten times as long as every earlier one.
    bool run_trial(std::uint64_t pair, std::size_t side) {
        std::optional<std::chrono::nanoseconds> limit = options_.trials.timeout;
        const auto left = options_.trials.budget.value_or(std::chrono::hours(100'000)) - (Clock::now() - start_);
        if (left.count() <= 0) return false;
        const bool is_cut_by_budget = !limit || left < *limit;
        const base::Side& settings = comparison_.sides.at(side);
        auto [trial, records, usage] =
            runner_.run(comparison_.measurement, with_side(environment_, settings), is_cut_by_budget ? left : *limit);
        if (is_cut_by_budget && trial.status == Trial::Status::timed_out && !has_hung(trial)) return false;

        trial.run = run_;
        trial.pair = pair;
        trial.side = side;
        trial.notes = records.ineffective_settings(settings);
        if (trial.is_ok() && records.empty()) {
            trial.notes.emplace_back(
                "no Tenon job left a receipt. The command must wait for its job (sbatch --wait), and rank 0 must see "
                "the log's folder");
        }
        log_.add(trial);
        const std::string title = fmt::format("side {}", base::side_names.at(side));
        if (!trial.is_ok()) status_.report(fmt::format("a trial of {} has no value: {}.", title, trial.detail));
        for (const std::string& note : trial.notes) {
            if (told_.insert(note).second) status_.report(fmt::format("{}: {}.", title, note));
        }
        comparison_.trials.push_back(std::move(trial));
        return true;
    }

    const AbOptions& options_;
    const utils::Environment environment_;
    Comparison& comparison_;
    TrialLog& log_;
    TrialRunner runner_;
    StatusLine status_;
    const Clock::time_point start_ = Clock::now();
    std::string run_;
    std::set<std::string> told_;
};

void write_winners(const std::vector<Findings>& groups, const std::string& file, const JobSettings& current) {
    if (const std::string text = winner_file(groups, file, current); !text.empty())
        return utils::replace_file(file, text);
    const auto wins_with_settings = [](const Findings& one) {
        return one.has_winner() && !one.comparison.sides.at(one.winner()).empty();
    };
    const char* const why = std::ranges::any_of(groups, wins_with_settings)      ? "no winner is left"
                            : std::ranges::any_of(groups, &Findings::has_winner) ? "the current settings win"
                                                                                 : "there is no winner";
    utils::report(fmt::format("{}, so {} is not written.", why, utils::quote(file)));
}

/// Prints the findings, and writes the files that the options ask for. Returns the exit status.
int publish(const AbOptions& options, const std::vector<Comparison>& comparisons, const std::string& log,
            const std::optional<JobSettings>& current) {
    const std::vector<Findings> groups = judge(comparisons, options.margin);
    if (options.trials.as_json) {
        Json result = json_of(groups);
        if (!log.empty()) result["log"] = log;
        std::cout << json_page(result);
    } else {
        std::cout << (log.empty() ? "" : "log: " + log + '\n') << text_of(groups);
    }
    std::cout.flush();
    if (options.trials.report_file) utils::replace_file(*options.trials.report_file, html_report(groups));
    if (options.trials.parameter_file) write_winners(groups, *options.trials.parameter_file, current.value());
    const auto has_side_that_never_works = [](const Findings& group) {
        return (group.values[0].empty() && group.failures[0] != 0) ||
               (group.values[1].empty() && group.failures[1] != 0);
    };
    return std::ranges::all_of(groups, has_side_that_never_works) ? failure : success;
}

}  // namespace

int ab(const AbOptions& options) {
    options.trials.check();
    std::vector<std::string> logs = options.logs_to_pool;
    if (options.log) logs.push_back(*options.log);
    for (const std::optional<std::string>& output : {options.trials.parameter_file, options.trials.report_file}) {
        const auto is_output = [&](const std::string& log) { return is_same_path(log, *output); };
        if (output && std::ranges::any_of(logs, is_output))
            throw UsageError(utils::quote(*output) + " is a log, and would be lost");
    }
    std::optional<JobSettings> settings;
    if (options.logs_to_pool.empty() || options.trials.parameter_file) settings.emplace(options.trials.settings);
    if (!options.logs_to_pool.empty()) return publish(options, read_logs(options.logs_to_pool), "", settings);

    const JobSettings& current = settings.value();
    options.trials.refuse_to_replace(current);
    Comparison comparison = comparison_for(options, current);
    TrialLog log(options.log ? std::filesystem::path(*options.log) : usual_log());
    if (!options.resumes && !log.is_empty())
        throw UsageError(fmt::format("the log {} exists. Go on with it through --resume, or name another",
                                     utils::quote(log.path().native())));
    for (std::size_t side = 0; side < 2; ++side)
        review_side(comparison.sides.at(side), std::string("--") + base::side_names.at(side), current);
    try {
        PairLoop(options, current, comparison, log).run();
    } catch (const Interrupted& interrupted) {
        utils::report("interrupted. To go on: " + describe_command(resume_command(options.words, log.path())));
        return 128 + interrupted.signal;
    }
    return publish(options, {comparison}, log.path(), settings);
}

}  // namespace tenon::tools
