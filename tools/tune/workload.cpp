#include "tools/tune/workload.hpp"

#include "tools/bench/selection.hpp"
#include "tools/child_process.hpp"
#include "tools/json_text.hpp"
#include "tools/program.hpp"

namespace tenon::tools {
namespace {

constexpr std::size_t most_collectives_tuned = 3;

std::vector<Benchmark> benchmarks_for(const TuneOptions& options) {
    if (!options.trials.measurement.command.empty()) return {};
    const std::vector<std::size_t> sizes = {8, 64, 512, 4 << 10, 32 << 10, 256 << 10, 2 << 20};
    return select_benchmarks(
        options.benchmarks.empty() ? std::vector<std::string>{"barrier", "allreduce"} : options.benchmarks, sizes,
        true);
}

/// Adds what matters of the calls that have no coll component's row in a guest's summary. A gatherv or a scatterv
/// follows the rules for gather or scatter. No rule can give Tenon any other such call.
void add_unrouted_calls(Workload::Profile& profile, const Json& summary) {
    for (const char* list : {"operations", "left_to_mpi"}) {
        for (const Json& row : summary.at(list)) {
            const std::string name = row.at("operation");
            const bool lacks_team = row.value("reason", "").find("mpi_team_calls") != std::string::npos;
            profile.has_calls_without_team |= lacks_team;
            if (lacks_team || (name != "gatherv" && name != "scatterv")) continue;
            profile.frameworks.insert("coll");
            profile.collectives.emplace(name == "gatherv" ? TENON_COLL_GATHER : TENON_COLL_SCATTER, 0);
        }
    }
}

}  // namespace

Workload::Workload(const TuneOptions& options, const JobSettings& current)
    : options_(options), current_(current), benchmarks_(benchmarks_for(options)) {}

Measurement Workload::measurement_of(const std::vector<Benchmark>& focus) const {
    if (benchmarks_.empty()) return options_.trials.measurement;
    Measurement measurement{options_.launcher, R"(^geometric mean +(\S+))"};
    measurement.command.insert(measurement.command.end(), {own_program(), "bench", "--exact", "--samples", "41"});
    if (options_.launcher.empty())
        measurement.command.insert(measurement.command.end(), {"-n", std::to_string(options_.ranks)});
    for (const Benchmark& benchmark : focus) measurement.command.push_back(benchmark.name);
    return measurement;
}

// The settings are passed in the environment, as by `tenon ab`. One that --mca has set is also passed as a command-line
// setting, which would otherwise override it.
TrialRunner::Outcome Workload::run(const Tuning& tuning, const std::vector<Benchmark>& focus,
                                   std::chrono::nanoseconds time_left, bool wants_usage) {
    const base::Side side(tuning.begin(), tuning.end());
    utils::Environment environment = with_side(environment_of_trials(current_), side);
    params::CommandLine on_top;
    for (const params::Setting& setting : base::settings_of(side, {params::Source::command_line, "command line"})) {
        const params::Parameter* parameter = current_.configuration->parameters().find(setting.name);
        if (parameter != nullptr && parameter->origin.source == params::Source::command_line)
            on_top.carried.push_back(setting);
    }
    on_top.write_to(environment);
    TrialRunner::Outcome outcome =
        runner_.run(measurement_of(focus), environment, std::min(timeout_.value_or(time_left), time_left), wants_usage);
    outcome.trial.notes = outcome.records.ineffective_settings(side);
    return outcome;
}

Workload::Profile Workload::profile(const Tuning& tuning, std::chrono::nanoseconds time_left) {
    const auto [trial, records, usage] = run(tuning, benchmarks_, time_left, true);
    if (!trial.is_ok())
        throw Error("the first run has no value: " + trial.detail +
                    (trial.status == Trial::Status::timed_out ? ". Raise --budget or --timeout" : ""));
    if (!options_.trials.timeout)
        timeout_ = std::chrono::ceil<std::chrono::nanoseconds>(std::chrono::duration<double>(5 * trial.seconds + 3));

    Profile profile{records, {}, {}};
    const auto summary = parse_json(usage);
    if (!summary.contains("operations")) {
        for (const framework::Framework* framework : framework::all_frameworks())
            profile.frameworks.insert(framework->name);
        return profile;
    }
    std::vector<Json> rows = summary["operations"];
    std::ranges::sort(rows, std::greater(), [](const Json& row) { return row.at("seconds").get<double>(); });
    for (const Json& row : rows) {
        profile.frameworks.insert(row.at("framework").get<std::string>());
        if (row.at("framework") != "coll" || profile.collectives.size() == most_collectives_tuned) continue;
        profile.collectives.emplace(framework::operation_named(row.at("operation").get<std::string>()),
                                    row.at("bytes").get<std::size_t>() / row.at("calls").get<std::size_t>());
    }
    profile.is_guest = summary.contains("left_to_mpi");
    if (profile.is_guest) add_unrouted_calls(profile, summary);
    if (records.most("ranks") > 1) profile.frameworks.insert("transport");
    if (summary.at("rcache").at("hits") != 0) profile.frameworks.insert("rcache");
    return profile;
}

}  // namespace tenon::tools
