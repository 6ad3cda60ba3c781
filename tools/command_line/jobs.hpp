// The options of `tenon run` and `tenon ps`.
#pragma once

#include "tools/command_line/options.hpp"
#include "tools/ps/ps.hpp"
#include "tools/run/debugger.hpp"
#include "tools/run/rank_process.hpp"
#include "tools/run/run.hpp"

namespace tenon::tools {

inline int rank_in(const char* option, const std::string& text, int ranks) {
    const std::int64_t rank = params::parse_integer(text).value_or(-1);
    if (rank < 0 || rank >= ranks)
        throw CLI::ValidationError(option,
                                   utils::quote(text) + " is not a rank from 0 to " + std::to_string(ranks - 1));
    return static_cast<int>(rank);
}

inline Input input_in(const std::string& text, int ranks) {
    if (text == "none") return {Input::From::nowhere};
    if (text == "tool") return {Input::From::tools};
    return {Input::From::launcher, rank_in("--stdin", text, ranks)};
}

inline void add_job_options(CLI::App& app, RunOptions& options) {
    app.add_option("-x", options.settings.forwards, "Give the ranks an environment variable")
        ->type_name("VAR[=VALUE]")
        ->allow_extra_args(false);
    static const Words bindings = {"share", "core", "hwthread", "none"};
    const auto take_binding = [&](const std::string& name) {
        options.binding = static_cast<Binding>(std::ranges::find(bindings, name) - bindings.begin());
    };
    app.add_option_function<std::string>("--bind-to", take_binding,
                                         "With share, the default, each rank gets an even share of this command's CPUs")
        ->type_name(utils::join(bindings, "|"))
        ->check(CLI::IsMember(bindings).description(""));
    app.add_flag("--report-bindings", options.reports_bindings, "Print each rank's CPUs");
    app.add_flag("--keep-going", options.keeps_going, "When a rank fails, leave the others to end by themselves");
    add_time_option(
        app, "--timeout", [&](auto time) { options.timeout = time; }, "End the job after this long, with status 124");
}

inline void add_output_options(CLI::App& app, RunOptions& options) {
    app.add_flag("--tag-output", options.style.tags, "Begin each line with its rank and stream");
    app.add_flag("--timestamp-output", options.style.timestamps, "Begin each line with the time, in UTC");
    app.add_flag("--xml", options.style.xml, "Print both streams of all ranks as one XML document");
    app.add_option_function<std::string>(
           "--output-dir", [&](const std::string& folder) { options.output_folder = folder; },
           "Also write each rank's output to rank.N.out and rank.N.err there")
        ->type_name("DIR");
}

inline int run_command(const Words& words) {
    Command app("tenon run -n N [OPTIONS] PROGRAM [ARGUMENT...]", "Starts a job");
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

inline int ps_command(const Words& words) {
    Command app("tenon ps [OPTIONS] [PID...]", "Shows your running jobs, or those of some launchers");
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

}  // namespace tenon::tools
