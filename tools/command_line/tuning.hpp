// The options of `tenon bench`, `tenon ab` and `tenon tune`.
#pragma once

#include "tools/ab/ab.hpp"
#include "tools/bench/bench.hpp"
#include "tools/bench/selection.hpp"
#include "tools/command_line/options.hpp"
#include "tools/program.hpp"
#include "tools/tune/tune.hpp"

namespace tenon::tools {

inline int bench_command(const Words& words) {
    Command app("tenon bench [OPTIONS] [BENCHMARK...]", "Times Tenon's operations");
    BenchOptions options;
    const CLI::Option* ranks = add_ranks_option(
        app, options.cluster.ranks, "The number of ranks to start. The default is 2, or the launcher's job");
    add_setting_options(app, options.settings);
    CLI::Option* json = app.add_flag_callback("--json", [&] { options.format = Format::json; }, "Print JSON");
    app.add_flag_callback("--csv", [&] { options.format = Format::csv; }, "Print CSV")->excludes(json);
    app.add_option("--sizes", options.sizes, "A list such as 8,4K, or a doubling sweep such as 8..4M")
        ->type_name("SIZES");
    app.add_flag("--exact", options.is_exact, "A name is whole, and selects no longer ones");
    add_count_option(app, "--samples", options.sampling.samples, "For the percentiles. The default is 101", 10'000'000);
    add_time_option(
        app, "--sample-time", [&](auto time) { options.sampling.batch = time; },
        "A sample repeats its operation for at least this long. The default is 400us; 1ns times each alone");
    CLI::Option* simulate =
        app.add_flag("--simulate", options.simulates, "Run barriers and collectives in the simulator");
    app.add_flag("--symmetric", options.is_symmetric, "Collectives work on symmetric memory, not ordinary")
        ->excludes(simulate);
    app.add_flag("--compare-rcaches", options.times_rcaches, "Time the registration caches side by side, with no job")
        ->excludes(simulate);
    add_cluster_options(app, options.cluster, simulate);
    app.footer(
        "All run if none is named. A name may be cut short, to select all that start so, or end in a size, such as "
        "get_4KiB:\n  " +
        utils::join(benchmark_names(), "\n  "));

    const std::optional<Words> names = parse_mixed(app, words);
    if (!names) return success;
    options.names = *names;
    options.has_ranks = !ranks->empty();
    return bench(options);
}

inline void add_trial_options(CLI::App& app, TrialOptions& options) {
    add_setting_options(app, options.settings);
    app.add_option("--metric", options.measurement.metric,
                   "Measure the number that this captures, in the last line that matches")
        ->type_name("REGEX");
    app.add_flag("--higher-is-better", options.measurement.higher_is_better, "For that number");
    add_time_option(app, "--timeout", [&](auto time) { options.timeout = time; }, "For each trial");
    add_time_option(app, "--budget", [&](auto time) { options.budget = time; }, "For all of them");
    app.add_option("--write", options.parameter_file, "Save the winner as a parameter file")->type_name("FILE");
    app.add_option("--report", options.report_file, "Write a page that plots the trials")->type_name("FILE.html");
    app.add_flag("--json", options.as_json, "Print JSON");
}

/// Rewrites `--a x=1 y=2` as `--a x=1 --a y=2`, and likewise for --b and --from.
inline Words with_lists_spelt_out(const Words& words) {
    Words spelt;
    for (auto word = words.begin(); word != words.end(); ++word) {
        if (*word == "--") {
            spelt.insert(spelt.end(), word, words.end());
            break;
        }
        const std::string list = spelt.size() < 2 ? "" : spelt[spelt.size() - 2];
        const std::size_t sign = std::min(word->find('='), word->find("+="));
        const bool is_setting =
            word->starts_with('@') || (sign != std::string::npos && params::is_valid_name(word->substr(0, sign)));
        if (!word->starts_with('-') && (list == "--from" || ((list == "--a" || list == "--b") && is_setting)))
            spelt.push_back(list);
        spelt.push_back(*word);
    }
    return spelt;
}

inline int ab_command(const Words& words) {
    Command app("tenon ab --a NAME=VALUE... --b NAME=VALUE... [OPTIONS] -- COMMAND...",
                "Compares two sets of settings on your own job");
    AbOptions options;
    CLI::Option* a = app.add_option("--a", options.sides[0], "One side; if it is absent, the current settings")
                         ->type_name("NAME=VALUE|@FILE")
                         ->allow_extra_args(false);
    CLI::Option* b =
        app.add_option("--b", options.sides[1], "The other")->type_name("NAME=VALUE|@FILE")->allow_extra_args(false);
    add_trial_options(app, options.trials);
    add_count_option(app, "--max-trials", options.most_pairs, "For each side, after its warm-up. The default is 40",
                     10'000);
    const auto take_margin = [&](const std::string& text) {
        options.margin =
            params::parse_real(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0))).value_or(-1) / 100;
        if (options.margin < 0 || options.margin > 1)
            throw CLI::ValidationError("--margin", utils::quote(text) + " is not a percentage from 0 to 100");
    };
    app.add_option_function<std::string>("--margin", take_margin,
                                         "Sides that are this close do not differ. The default is 2")
        ->type_name("PERCENT");
    CLI::Option* log = app.add_option("--log", options.log, "Where each trial is saved. The default is a new file here")
                           ->type_name("LOG");
    CLI::Option* resume =
        app.add_option("--resume", options.log, "Go on with an interrupted run")->type_name("LOG")->excludes(log);
    app.add_option("--from", options.logs_to_pool,
                   "Run nothing, and judge these logs or folders of logs, for each group of like jobs")
        ->type_name("LOG...")
        ->allow_extra_args(false)
        ->excludes(a, b, log, resume, "--metric", "--max-trials");

    const std::optional<Words> command = parse_options(app, with_lists_spelt_out(words));
    if (!command) return success;
    if (!options.logs_to_pool.empty() && !command->empty()) throw CLI::ExtrasError(*command);
    options.trials.measurement.command = *command;
    options.resumes = !resume->empty();
    options.words = words;
    return ab(options);
}

inline int tune_command(const Words& words) {
    Command app("tenon tune [OPTIONS] [-- COMMAND...]",
                "Searches for better settings, on built-in benchmarks or on your job");
    TuneOptions options;
    CLI::Option* bench =
        app.add_option("--bench", options.benchmarks, "A benchmark to tune for. The default is barrier and allreduce")
            ->type_name("NAME")
            ->allow_extra_args(false);
    CLI::Option* ranks = add_ranks_option(app, options.ranks, "The ranks of the benchmarks. The default is 2");
    const auto take_launcher = [&](const std::string& text) {
        options.launcher = words_of_command("--launcher", text);
    };
    const CLI::Option* launcher =
        app.add_option_function<std::string>("--launcher", take_launcher,
                                             "What starts them instead, such as 'srun --mpi=pmix -N 4'")
            ->type_name("COMMAND")
            ->excludes(ranks);
    app.add_option("--vary", options.varied, "Search only these parameters, or only these values")
        ->type_name("NAME[=VALUE]")
        ->allow_extra_args(false);
    app.add_option("--keep", options.kept, "Leave this parameter as it is")->type_name("NAME")->allow_extra_args(false);
    add_trial_options(app, options.trials);
    app.footer("The budget is 100s, and the file is tenon-tuned.conf, unless you give others.");

    const std::optional<Words> command = parse_options(app, words);
    if (!command) return success;
    if (!command->empty() && !(bench->empty() && ranks->empty() && launcher->empty()))
        throw CLI::ValidationError(
            "--bench, -n and --launcher are for the built-in benchmarks, and do not go with a command");
    if (command->empty() && !options.trials.measurement.metric.empty())
        throw CLI::ValidationError("--metric needs a command");
    options.trials.measurement.command = *command;
    return tune(options);
}

}  // namespace tenon::tools
