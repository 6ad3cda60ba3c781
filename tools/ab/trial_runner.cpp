#include "tools/ab/trial_runner.hpp"

#include "mca_params/file_parser.hpp"
#include "mca_params/values.hpp"
#include "tools/child_process.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>
#include <re2/re2.h>

#include <fstream>

namespace tenon::tools {
namespace {

/// Stores the last match of `metric` in `captured`. Carriage returns divide a line, since a progress bar may have
/// rewritten it many times.
void find_last(const RE2& metric, std::string_view line, std::optional<std::string>& captured) {
    std::array<re2::StringPiece, 2> match;
    const int groups = metric.NumberOfCapturingGroups() > 0 ? 2 : 1;
    while (!line.empty()) {
        const std::string_view part = line.substr(0, line.find('\r'));
        if (metric.Match({part.data(), part.size()}, 0, part.size(), RE2::UNANCHORED, match.data(), groups))
            captured = std::string(groups == 2 ? match[1] : match[0]);
        line.remove_prefix(std::min(line.size(), part.size() + 1));
    }
}

std::string last_error_of(const ChildProcess& child) {
    return child.last_errors().empty() ? "" : ": " + utils::printable(child.last_errors().back().substr(0, 300));
}

/// Parses the captured text into `value`. Returns an error message, or an empty string on success.
std::string take_value(const std::optional<std::string>& captured, double& value) {
    if (!captured) return "--metric matches no line of its output";
    value = params::parse_real(utils::trim(*captured)).value_or(0);
    return value > 0 ? ""
                     : fmt::format("--metric has captured {}, which is not a number above 0", utils::quote(*captured));
}

}  // namespace

void check_metric(const std::string& metric) {
    if (const RE2 compiled(metric, RE2::Quiet); !compiled.ok())
        throw UsageError(fmt::format("--metric {} is no regular expression: {}", utils::quote(metric),
                                     utils::printable(compiled.error())));
}

utils::Environment with_side(utils::Environment environment, const base::Side& side) {
    params::CommandLine beyond_variables;
    for (const params::Setting& setting : base::settings_of(side, {params::Source::environment, "environment"})) {
        if (setting.adds || !setting.condition.empty()) {
            beyond_variables.carried.push_back(setting);
        } else {
            environment[std::string(params::variable_prefix) + setting.name] = setting.value;
        }
    }
    beyond_variables.write_to(environment);
    return environment;
}

utils::Environment environment_of_trials(const JobSettings& current) {
    const auto starts_experiment = [](const params::Setting& one) {
        return params::is_the_sites(one.origin.source) && (one.name == "experiment_a" || one.name == "experiment_b");
    };
    if (std::ranges::none_of(current.configuration->parameters().settings(), starts_experiment))
        return current.environment;
    return with_side(current.environment, {{"experiment_opt_out", "true"}});
}

TrialRunner::TrialRunner(const std::filesystem::path& place) {
    std::error_code error;
    for (const std::filesystem::path& parent :
         {std::filesystem::absolute(place / ".", error), std::filesystem::temp_directory_path(error)}) {
        std::string name = (parent / ".tenon-receipts-XXXXXX").lexically_normal();
        if (::mkdtemp(name.data()) == nullptr) continue;
        folder_ = name;
        return;
    }
    throw Error("cannot make a folder for the jobs' receipts: " + utils::errno_text());
}

TrialRunner::~TrialRunner() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
}

void TrialRunner::check_signals() const {
    while (const std::optional<SignalInbox::Signal> signal = signals_.take()) {
        if (signal->asks_to_end()) throw Interrupted{signal->number};
    }
}

TrialRunner::Outcome TrialRunner::run(const Measurement& measurement, utils::Environment environment,
                                      std::optional<std::chrono::nanoseconds> timeout, bool wants_usage) {
    using Clock = ChildProcess::Clock;
    const std::filesystem::path folder = folder_ / std::to_string(++trials_);
    std::filesystem::create_directory(folder);
    environment = with_side(std::move(environment), {{"usage_receipt_directory", folder}});
    if (wants_usage)
        environment = with_side(std::move(environment), {{"usage_summary", "json"}, {"usage_file", folder / "usage"}});
    const RE2 metric(measurement.metric);
    std::optional<std::string> captured;

    check_signals();
    const Clock::time_point start = Clock::now();
    const Clock::time_point deadline = timeout ? start + *timeout : Clock::time_point::max();
    ChildProcess child(measurement.command, environment, signals_.descriptor());
    for (bool is_over = false; !is_over; check_signals()) {
        is_over = child.ending() || Clock::now() >= deadline;
        while (const std::optional<ChildProcess::Line> line = child.next_line(deadline)) {
            if (!measurement.metric.empty()) find_last(metric, line->text, captured);
        }
    }
    Trial trial{.seconds = std::chrono::duration<double>(Clock::now() - start).count()};
    trial.value = trial.seconds;
    if (const std::optional<RankProcess::Ending> ending = child.ending(); !ending) {
        trial.status = Trial::Status::timed_out;
        trial.detail = fmt::format("it had not ended after {:.3g} s", trial.seconds);
    } else {
        if (ending->status() != 0) trial.detail = describe(*ending) + last_error_of(child);
        if (trial.detail.empty() && !measurement.metric.empty()) trial.detail = take_value(captured, trial.value);
        if (!trial.detail.empty()) trial.status = Trial::Status::failed;
    }
    std::ifstream usage(folder / "usage");
    Outcome outcome{std::move(trial), RunRecords(folder), std::string(std::istreambuf_iterator<char>(usage), {})};
    outcome.trial.selected = outcome.records.describe_selected();
    outcome.trial.jobs = outcome.records.jobs();
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
    return outcome;
}

}  // namespace tenon::tools
