// The tenon command's options. CLI11 is slow to compile, so this is the one file that includes it.
#include "mca_params/values.hpp"
#include "tools/ab/ab.hpp"
#include "tools/bench/bench.hpp"
#include "tools/bench/benchmarks.hpp"
#include "tools/cache/cache.hpp"
#include "tools/check/command/check.hpp"
#include "tools/exit_status.hpp"
#include "tools/info/info.hpp"
#include "tools/ps/ps.hpp"
#include "tools/run/debugger.hpp"
#include "tools/run/hand_over.hpp"
#include "tools/run/rank_process.hpp"
#include "tools/run/run.hpp"
#include "tools/scaffold/scaffold.hpp"
#include "tools/stage/stage.hpp"
#include "tools/tune/tune.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <algorithm>
#include <array>
#include <iostream>
#include <optional>

namespace tenon::tools {
namespace {

using Words = std::vector<std::string>;

void add_setting_options(CLI::App& app, SettingOptions& options) {
    app.add_option("--mca", options.command_line.settings, "Set a parameter")
        ->type_name("NAME VALUE")
        ->allow_extra_args(false);
    app.add_option("--tune", options.command_line.tune_files, "Read a parameter file; a later one wins")
        ->type_name("FILE")
        ->allow_extra_args(false);
}

CLI::Option* add_count_option(CLI::App& app, const std::string& names, int& count, const std::string& help,
                              int most = most_ranks) {
    const auto take = [&count, most, name = names.substr(0, names.find(','))](const std::string& text) {
        const std::int64_t number = params::parse_integer(text).value_or(0);
        if (number < 1 || number > most) {
            throw CLI::ValidationError(name, utils::quote(text) + " is not a number from 1 to " + std::to_string(most));
        }
        count = static_cast<int>(number);
    };
    return app.add_option_function<std::string>(names, take, help)->type_name("N");
}

CLI::Option* add_ranks_option(CLI::App& app, int& ranks, const std::string& help) {
    return add_count_option(app, "-n,--np", ranks, help);
}

/// Those that describe a job which does not exist, and so go only with `mode`.
void add_cluster_options(CLI::App& app, check::Cluster& cluster, CLI::Option* mode) {
    add_count_option(app, "--nodes", cluster.nodes, "The nodes that the ranks are spread over")->needs(mode);
    app.add_option("--transport", cluster.transport, "The transport, for rules that ask")
        ->type_name("NAME")
        ->needs(mode);
    app.add_flag("--crowded", cluster.is_crowded, "The ranks outnumber their CPUs")->needs(mode);
}

/// mpirun spells these two with one dash.
std::string spelt_in_full(const std::string& word) { return word == "-np" || word == "-mca" ? '-' + word : word; }

/// Parses the options at the front of `words`, and returns what follows them, untouched. Nothing if help was asked for.
std::optional<Words> parse_options(CLI::App& app, Words words) {
    std::size_t end = 0;
    while (end < words.size() && words[end].size() > 1 && words[end].starts_with('-') && words[end] != "--") {
        words[end] = spelt_in_full(words[end]);
        const CLI::Option* option = app.get_option_no_throw(words[end]);
        const bool may_hold_value = words[end].find('=') != std::string::npos || !words[end].starts_with("--");
        if (option == nullptr && !may_hold_value)
            throw CLI::ValidationError("There is no option " + utils::quote(words[end]));
        const std::size_t values = option == nullptr ? 0 : static_cast<std::size_t>(option->get_items_expected_min());
        if (end + values >= words.size()) throw CLI::ArgumentMismatch(words[end] + " needs " + option->get_type_name());
        if (words[end] == "--mca" && words[end + 1].find('=') != std::string::npos) {
            throw CLI::ArgumentMismatch("--mca takes NAME and VALUE as two words, with no =");
        }
        end += 1 + values;
    }
    const auto split = words.begin() + static_cast<std::ptrdiff_t>(end);
    Words rest(split + (split != words.end() && *split == "--" ? 1 : 0), words.end());
    try {
        app.parse(Words(std::make_reverse_iterator(split), words.rend()));
    } catch (const CLI::CallForHelp&) {
        std::cout << app.help();
        return std::nullopt;
    }
    return rest;
}

/// For a command that runs no other: its options may stand anywhere.
std::optional<Words> parse_mixed(CLI::App& app, const Words& words) {
    Words options;
    Words others;
    for (auto word = words.begin(); word != words.end(); ++word) {
        if (*word == "--") {
            others.insert(others.end(), word + 1, words.end());
            break;
        }
        const bool is_option = word->size() > 1 && word->starts_with('-');
        (is_option ? options : others).push_back(*word);
        const CLI::Option* option = is_option ? app.get_option_no_throw(spelt_in_full(*word)) : nullptr;
        for (int left = option == nullptr ? 0 : option->get_items_expected_min(); left > 0 && word + 1 != words.end();
             --left)
            options.push_back(*++word);
    }
    return parse_options(app, options) ? std::optional(others) : std::nullopt;
}

CLI::Option* add_time_option(CLI::App& app, const std::string& name, std::function<void(std::chrono::nanoseconds)> keep,
                             const std::string& help) {
    const auto take = [name, keep = std::move(keep)](const std::string& text) {
        const std::optional<std::chrono::nanoseconds> time = params::parse_duration(text);
        if (!time || time->count() <= 0 || *time > std::chrono::hours(100'000))
            throw CLI::ValidationError(name, utils::quote(text) + " is not a time above 0, such as 90s or 2h");
        keep(*time);
    };
    return app.add_option_function<std::string>(name, take, help)->type_name("TIME");
}

int rank_in(const char* option, const std::string& text, int ranks) {
    const std::int64_t rank = params::parse_integer(text).value_or(-1);
    if (rank < 0 || rank >= ranks)
        throw CLI::ValidationError(option,
                                   utils::quote(text) + " is not a rank from 0 to " + std::to_string(ranks - 1));
    return static_cast<int>(rank);
}

Input input_in(const std::string& text, int ranks) {
    if (text == "none") return {Input::From::nowhere};
    if (text == "tool") return {Input::From::tools};
    return {Input::From::launcher, rank_in("--stdin", text, ranks)};
}

void add_job_options(CLI::App& app, RunOptions& options) {
    app.add_option("-x", options.settings.forwards, "Give the ranks an environment variable")
        ->type_name("VAR[=VALUE]")
        ->allow_extra_args(false);
    static const Words bindings = {"share", "core", "hwthread", "none"};
    const auto take_binding = [&](const std::string& name) {
        options.binding = static_cast<Binding>(std::ranges::find(bindings, name) - bindings.begin());
    };
    app.add_option_function<std::string>("--bind-to", take_binding,
                                         "With share, the default, each rank gets an even share of this command's CPUs")
        ->check(CLI::IsMember(bindings));
    app.add_flag("--report-bindings", options.reports_bindings, "Print each rank's CPUs");
    app.add_flag("--keep-going", options.keeps_going, "When a rank fails, leave the others to end by themselves");
    add_time_option(
        app, "--timeout", [&](auto time) { options.timeout = time; }, "End the job after this long, with status 124");
}

void add_output_options(CLI::App& app, RunOptions& options) {
    app.add_flag("--tag-output", options.style.tags, "Begin each line with its rank and stream");
    app.add_flag("--timestamp-output", options.style.timestamps, "Begin each line with the time, in UTC");
    app.add_flag("--xml", options.style.xml, "Print both streams of all ranks as one XML document");
    app.add_option_function<std::string>(
           "--output-dir", [&](const std::string& folder) { options.output_folder = folder; },
           "Also write each rank's output to rank.N.out and rank.N.err there")
        ->type_name("FOLDER");
}

int run_command(const Words& words) {
    CLI::App app("Starts a job: tenon run -n N [OPTIONS] PROGRAM [ARGUMENTS...]", "tenon run");
    RunOptions options;
    CLI::Option* ranks = add_ranks_option(app, options.ranks, "The number of ranks; there may be more than CPUs");
    add_setting_options(app, options.settings);
    CLI::Option* hosts = app.add_option_function<std::string>(
                                "--hosts", [&](const std::string& list) { options.hosts = list; },
                                "Run on these machines, through prterun, mpirun or srun, and not on this one")
                             ->type_name("HOST[:RANKS],...");
    add_job_options(app, options);
    add_output_options(app, options);
    std::string input;
    std::string debug_rank;
    std::string debugger = "gdb";
    const CLI::Option* has_input =
        app.add_option("--stdin", input, "Who gets standard input; by default rank 0, or the one that is debugged")
            ->type_name("RANK|none|tool");
    app.add_flag("--stop-in-init", options.stops_in_init, "Hold the ranks for a debugger, or `tenon ps --release`");
    CLI::Option* debugs =
        app.add_option("--debug-rank", debug_rank, "Run that rank under the debugger")->type_name("RANK");
    app.add_option("--debugger", debugger, "Such as 'valgrind -q'. The default is gdb")
        ->type_name("COMMAND")
        ->needs(debugs);
    app.add_flag("--wait-for-tool", options.waits_for_tool,
                 "Take no program, and start the one that a PMIx tool spawns")
        ->excludes(ranks, hosts, debugs);

    const std::optional<Words> command = parse_options(app, words);
    if (!command) return success;
    if (options.waits_for_tool && !command->empty()) throw CLI::ExtrasError(*command);
    if (!options.waits_for_tool && ranks->empty()) throw CLI::RequiredError("-n N, before the program,");
    if (!options.waits_for_tool && command->empty()) throw CLI::RequiredError("A program to run");
    options.command = *command;
    if (!debugs->empty()) {
        options.debugger = {rank_in("--debug-rank", debug_rank, options.ranks), parse_debugger(debugger)};
        options.input.rank = options.debugger->rank;
    }
    if (!has_input->empty()) options.input = input_in(input, options.waits_for_tool ? most_ranks : options.ranks);
    return run(options);
}

int ps_command(const Words& words) {
    CLI::App app("Shows your running jobs, or those of some launchers: tenon ps [OPTIONS] [PID...]", "tenon ps");
    PsOptions options;
    app.add_flag("--json", options.as_json, "Print JSON");
    app.add_flag("--release", options.releases, "Let go of the ranks that --stop-in-init holds");

    const std::optional<Words> launchers = parse_mixed(app, words);
    if (!launchers) return success;
    for (const std::string& word : *launchers) {
        const std::int64_t process = params::parse_integer(word).value_or(0);
        if (process < 1 || process > INT32_MAX) throw CLI::ValidationError(utils::quote(word) + " is not a process id");
        options.launchers.push_back(static_cast<pid_t>(process));
    }
    return ps(options);
}

int info_command(const Words& words) {
    CLI::App app("Shows the components and parameters that a job would get", "tenon info");
    InfoOptions options;
    add_setting_options(app, options.settings);
    CLI::Option* json = app.add_flag("--json", options.as_json, "Print JSON");
    CLI::Option* all = app.add_flag("--params", options.shows_parameters, "Every parameter, with its value and origin");
    CLI::Option* get = app.add_option_function<std::string>(
                              "--get", [&](const std::string& name) { options.get = name; }, "One bare value")
                           ->type_name("NAME")
                           ->excludes(json, all);
    app.add_option("--check", options.file_to_check,
                   "Validate a parameter file, and say which of its values would be shadowed")
        ->type_name("FILE")
        ->excludes(all, get);
    CLI::Option* names = app.add_flag("--names", options.lists_names, "The parameters' names, one on each line")
                             ->excludes(json, all, get);
    app.add_option("--values", options.values_of, "The components or choices that a parameter takes")
        ->type_name("NAME")
        ->excludes(json, all, get, names);
    CLI::Option* which = app.add_option_function<std::string>(
                                "--which", [&](const std::string& name) { options.which = name; },
                                "What runs for an operation, such as allreduce, and by which rule")
                             ->type_name("OPERATION")
                             ->excludes(all, get);
    const auto take_bytes = [&](const std::string& text) {
        const std::int64_t size = params::parse_size(text).value_or(-1);
        if (size < 0) throw CLI::ValidationError("--bytes", utils::quote(text) + " is not a size, such as 4K");
        options.bytes = static_cast<std::size_t>(size);
    };
    app.add_option_function<std::string>("--bytes", take_bytes, "For blocks of this size only")
        ->type_name("SIZE")
        ->needs(which);
    add_ranks_option(app, options.cluster.ranks, "The ranks of the team. The default is 2")->needs(which);
    add_cluster_options(app, options.cluster, which);

    const std::optional<Words> rest = parse_options(app, words);
    if (rest && !rest->empty()) throw CLI::ExtrasError(*rest);
    return rest ? info(options) : success;
}

int bench_command(const Words& words) {
    CLI::App app("Times Tenon's operations: tenon bench [OPTIONS] [BENCHMARK...]", "tenon bench");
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
        app, "--batch", [&](auto time) { options.sampling.batch = time; },
        "A sample repeats its operation for at least this long. The default is 400us; 1ns times each alone");
    CLI::Option* simulate =
        app.add_flag("--simulate", options.simulates, "Run barriers and collectives in the simulator");
    app.add_flag("--symmetric", options.is_symmetric, "Collectives work on symmetric memory, not ordinary")
        ->excludes(simulate);
    app.add_flag("--rcache", options.times_rcaches, "Time the registration caches side by side, with no job")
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

void add_trial_options(CLI::App& app, TrialOptions& options) {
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

/// `--a x=1 y=2` is `--a x=1 --a y=2`, and `--from one two` likewise.
Words with_lists_spelt_out(const Words& words) {
    Words spelt;
    for (auto word = words.begin(); word != words.end(); ++word) {
        if (*word == "--") {
            spelt.insert(spelt.end(), word, words.end());
            break;
        }
        const std::string list = spelt.size() < 2 ? "" : spelt[spelt.size() - 2];
        const bool is_setting = word->starts_with('@') || (word->find('=') != std::string::npos &&
                                                           params::is_valid_name(word->substr(0, word->find('='))));
        if (!word->starts_with('-') && (list == "--from" || ((list == "--a" || list == "--b") && is_setting)))
            spelt.push_back(list);
        spelt.push_back(*word);
    }
    return spelt;
}

int ab_command(const Words& words) {
    CLI::App app(
        "Compares two sets of settings on your own job: tenon ab --a NAME=VALUE... --b NAME=VALUE... [OPTIONS] -- "
        "COMMAND...",
        "tenon ab");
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
                   "Run nothing, and judge these logs of trials or of live experiments together")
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

int tune_command(const Words& words) {
    CLI::App app(
        "Searches for better settings, on built-in benchmarks or on your job: tenon tune [OPTIONS] [-- COMMAND...]",
        "tenon tune");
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

int stage_command(const Words& words) {
    CLI::App app("Puts a file or a tree on every node of its job: LAUNCHER tenon stage [OPTIONS] SOURCE DIRECTORY",
                 "tenon stage");
    StageOptions options;
    add_setting_options(app, options.settings);
    app.add_flag("-q,--quiet", options.is_quiet, "Print nothing but errors");

    const std::optional<Words> paths = parse_mixed(app, words);
    if (!paths) return success;
    if (paths->size() != 2) throw CLI::ValidationError("It takes SOURCE and DIRECTORY");
    options.source = paths->front();
    options.directory = paths->back();
    return stage(options);
}

int cache_command(const Words& words) {
    CLI::App app("Lists a build cache, or prunes it: tenon cache [OPTIONS] DIRECTORY", "tenon cache");
    CacheOptions options;
    app.add_flag("--json", options.as_json, "Print JSON");
    const auto take_age = [&](const std::string& text) {
        options.max_age = params::parse_duration(text);
        if (!options.max_age)
            throw CLI::ValidationError("--prune-age", utils::quote(text) + " is not a time, such as 30d");
    };
    const auto take_size = [&](const std::string& text) {
        options.max_size = params::parse_size(text);
        if (!options.max_size)
            throw CLI::ValidationError("--prune-size", utils::quote(text) + " is not a size, such as 10G");
    };
    app.add_option_function<std::string>("--prune-age", take_age, "Remove what has not been used for that long")
        ->type_name("TIME");
    app.add_option_function<std::string>("--prune-size", take_size, "Remove the least recently used, down to that size")
        ->type_name("SIZE");

    const std::optional<Words> paths = parse_mixed(app, words);
    if (!paths) return success;
    if (paths->size() != 1) throw CLI::ValidationError("It takes one DIRECTORY");
    options.directory = paths->front();
    return cache(options);
}

int scaffold_command(const Words& words) {
    CLI::App app("Writes a working component to start from: tenon scaffold [OPTIONS] FRAMEWORK NAME DIR",
                 "tenon scaffold");
    ScaffoldOptions options;
    app.add_flag("--cxx", options.is_cxx, "Write it in C++, through the adapter, and not in C");

    const std::optional<Words> rest = parse_mixed(app, words);
    if (!rest) return success;
    if (rest->size() != 3) throw CLI::ValidationError("It takes FRAMEWORK, NAME and DIR");
    options.framework = rest->at(0);
    options.name = rest->at(1);
    options.folder = rest->at(2);
    return scaffold(options);
}

int check_command(const Words& words) {
    CLI::App app("Checks a component against its contract: [LAUNCHER] tenon check [OPTIONS] FRAMEWORK NAME [CASE...]",
                 "tenon check");
    CheckOptions options;
    add_ranks_option(app, options.ranks,
                     "The number of ranks to start. The default is 2 and then 5, or the launcher's job");
    add_setting_options(app, options.settings);
    app.add_flag("--json", options.as_json, "Print JSON");
    add_time_option(
        app, "--timeout", [&](auto time) { options.time_limit = time; }, "For each case. The default is 60s");
    add_count_option(app, "--simulated-ranks", options.simulated_ranks,
                     "The largest team in the simulator. The default is 1024 for a barrier, and 384 for a coll");
    app.add_flag("--worker", options.is_worker)->group("");

    const std::optional<Words> rest = parse_mixed(app, words);
    if (!rest) return success;
    if (rest->size() < 2) throw CLI::ValidationError("It takes FRAMEWORK and NAME");
    options.framework = rest->at(0);
    options.name = rest->at(1);
    options.cases.assign(rest->begin() + 2, rest->end());
    return options.is_worker ? run_cases(options) : check_component(options);
}

struct Subcommand {
    std::string_view name;
    std::string_view summary;
    int (*start)(const Words&);
};

constexpr std::array subcommands = {
    Subcommand{"run", "start a job", run_command},
    Subcommand{"ps", "show running jobs, and what each rank waits for", ps_command},
    Subcommand{"info", "show components and parameters", info_command},
    Subcommand{"bench", "time Tenon's operations", bench_command},
    Subcommand{"ab", "compare two sets of settings on your own job", ab_command},
    Subcommand{"tune", "search for better settings, and write them to a file", tune_command},
    Subcommand{"stage", "put a file or a tree on every node", stage_command},
    Subcommand{"cache", "list or prune a build cache", cache_command},
    Subcommand{"scaffold", "write a component to start from", scaffold_command},
    Subcommand{"check", "check a component against its contract", check_command},
};

void print_usage(std::ostream& output) {
    output << "Usage: tenon COMMAND [OPTIONS]\n\n";
    for (const Subcommand& one : subcommands) {
        output << "  " << one.name << std::string(12 - one.name.size(), ' ') << one.summary << '\n';
    }
    output << "\n`tenon COMMAND --help` lists its options, and `tenon --version` prints the version.\n";
}

int dispatch(const Words& words) {
    if (words.empty()) {
        print_usage(std::cerr);
        return wrong_usage;
    }
    const std::string& first = words.front();
    if (first == "--help" || first == "-h" || first == "help") {
        print_usage(std::cout);
        return success;
    }
    if (first == become_rank_command) become_handed_over_rank();
    if (first == "--version") {
        std::cout << "tenon " PACKAGE_VERSION "\n";
        return success;
    }
    Words names;
    for (const Subcommand& one : subcommands) {
        try {
            if (one.name == first) return one.start(Words(words.begin() + 1, words.end()));
        } catch (const CLI::Error& error) {
            throw UsageError(std::string(error.what()) + ". See `tenon " + first + " --help`.");
        }
        names.emplace_back(one.name);
    }
    throw UsageError("unknown command " + utils::quote(first) + "." + utils::suggestion(first, names) +
                     " See `tenon --help`.");
}

int report(const std::exception& error, int status) {
    utils::report(error.what());
    return status;
}

}  // namespace
}  // namespace tenon::tools

int main(int argc, char** argv) {
    using namespace tenon::tools;
    try {
        const int status = dispatch(Words(argv + 1, argv + argc));
        if (!std::cout.flush()) throw tenon::Error("cannot write to standard output");
        return status;
    } catch (const tenon::SettingError& error) {
        return report(error, wrong_usage);
    } catch (const tenon::UsageError& error) {
        return report(error, wrong_usage);
    } catch (const std::exception& error) {
        return report(error, failure);
    }
}
