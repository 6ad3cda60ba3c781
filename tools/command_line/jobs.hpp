// The options of `tenon run`, `tenon mpi` and `tenon ps`.
#pragma once

#include "mca_params/file_parser.hpp"
#include "tools/command_line/options.hpp"
#include "tools/mpi/mpi.hpp"
#include "tools/ps/ps.hpp"
#include "tools/run/debugger.hpp"
#include "tools/run/hosts.hpp"
#include "tools/run/rank_process.hpp"
#include "tools/run/run.hpp"
#include "tools/run/spellings.hpp"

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

/// The options that each of a job's programs has for itself.
struct ProgramOptions {
    explicit ProgramOptions(CLI::App& app)
        : ranks(add_ranks_option(app, program.ranks,
                                 "The number of ranks, which may exceed the CPUs. By default, all slots")),
          hosts(app.add_option_function<std::string>(
                       "--hosts", [this](const std::string& list) { program.hosts = parse_hosts(list); },
                       "Run on these machines, through prterun, mpirun or srun, and not on this one")
                    ->type_name("HOST[:SLOTS],...")),
          hostfile(app.add_option_function<std::string>(
                          "--hostfile", [this](const std::string& path) { program.hosts = read_hostfile(path); },
                          "The same, from a file of Open MPI's or MPICH's form")
                       ->type_name("FILE")
                       ->excludes(hosts)),
          folder(app.add_option("--wdir", program.folder, "Start the program in that folder")->type_name("DIR")) {
        app.add_option("-x", forwards, "Give the ranks an environment variable")
            ->type_name("VAR[=VALUE]")
            ->allow_extra_args(false);
    }
    ProgramOptions(const ProgramOptions&) = delete;
    ProgramOptions& operator=(const ProgramOptions&) = delete;

    Program program;
    Words forwards;
    CLI::Option* ranks;
    CLI::Option* hosts;
    CLI::Option* hostfile;
    CLI::Option* folder;
};

inline Words respell_for(const CLI::App& app, Words words) {
    return respell(std::move(words), [&](const std::string& name) -> std::optional<std::size_t> {
        const CLI::Option* const option = app.get_option_no_throw(name);
        if (option == nullptr) return std::nullopt;
        return option->get_items_expected_min();
    });
}

/// Removes a program's command from the front of `words`, up to any ':'. In it, '\:' stands for ':', '\\:' for '\:',
/// and so on.
inline Words take_command(Words& words) {
    const auto end = std::ranges::find(words, ":");
    Words command(words.begin(), end);
    words.erase(words.begin(), end);
    if (command.empty()) throw CLI::RequiredError("A program to run");
    for (std::string& word : command) {
        if (word.ends_with(':') && word.find_first_not_of('\\') == word.size() - 1) word.erase(0, 1);
    }
    return command;
}

/// Parses the program that follows the ':' at the front of `words`, and removes both. Returns the program and its -x
/// options. `job` is the parser of the options that apply to the whole job.
inline std::pair<Program, Words> take_next_program(Words& words, const CLI::App& job) try {
    Command app("", "");
    app.set_help_flag();
    ProgramOptions next(app);
    words = respell_for(job, {words.begin() + 1, words.end()});
    for (std::size_t at = 0; at < words.size() && words[at].starts_with('-') && words[at] != "--";) {
        const std::string name = words[at].substr(0, words[at].find('='));
        const bool is_own = app.get_option_no_throw(name) != nullptr;
        if (!is_own && job.get_option_no_throw(name) != nullptr)
            throw CLI::ValidationError(name + " is for the whole job, so it goes before the first program");
        at += is_own && words[at].find('=') == std::string::npos ? 2U : 1U;
    }
    words = parse_options(app, words).value();
    if (next.ranks->empty() && !next.program.hosts) throw CLI::RequiredError("-n N, before the program,");
    next.program.command = take_command(words);
    return {next.program, next.forwards};
} catch (const std::runtime_error& error) {
    throw CLI::ValidationError(std::string("after ':', which begins another program: ") + error.what() +
                               ". For ':' as an argument, write '\\:'");
}

/// As under mpirun, `-x NAME=VALUE` applies only to its own program. `-x NAME`, and a -x that every program has, apply
/// to the whole job.
inline void assign_forwards(const std::vector<Words>& forwards, RunOptions& options) {
    for (std::size_t index = 0; index < forwards.size(); ++index) {
        for (const std::string& forward : forwards[index]) {
            const std::size_t equals = forward.find('=');
            const auto has_it = [&](const Words& list) { return std::ranges::count(list, forward) > 0; };
            if (equals == std::string::npos || equals == 0 || std::ranges::all_of(forwards, has_it)) {
                options.settings.forwards.push_back(forward);
                options.programs[index].variables.erase(forward.substr(0, equals));
            } else if (forward.starts_with(params::variable_prefix)) {
                throw CLI::ValidationError("-x " + utils::quote(forward) +
                                           " is for one program, and a job has one set of parameters. Use --mca");
            } else {
                options.programs[index].variables[forward.substr(0, equals)] = forward.substr(equals + 1);
            }
        }
    }
}

/// `words` are the first program's command, and all that follows it.
inline void read_programs(const CLI::App& app, const ProgramOptions& first, Words words, RunOptions& options) {
    std::vector<Program>& programs = options.programs;
    programs = {first.program};
    programs.front().command = take_command(words);
    std::vector<Words> forwards = {first.forwards};
    while (!words.empty()) std::tie(programs.emplace_back(), forwards.emplace_back()) = take_next_program(words, app);
    assign_forwards(forwards, options);

    const auto has_hosts = [](const Program& program) { return program.hosts.has_value(); };
    if (std::none_of(programs.begin() + 1, programs.end(), has_hosts)) {
        options.hosts = std::exchange(programs.front().hosts, std::nullopt);
    } else if (!std::ranges::all_of(programs, has_hosts)) {
        throw CLI::ValidationError("--hosts goes before every program, or only before the first, for the whole job");
    }
    if (programs.size() > 1 && first.ranks->empty() && !programs.front().hosts)
        throw CLI::RequiredError("-n N, before each of several programs,");
    fill_all_slots(options, utils::read_environment());
    if (ranks_of(programs) > most_ranks)
        throw CLI::ValidationError("A job has at most " + std::to_string(most_ranks) + " ranks in all");
}

inline void add_placement_options(CLI::App& app, RunOptions& options) {
    add_count_option(app, "-N,--ranks-per-node", options.mapping.per_node, "The ranks on each host");
    app.add_option_function<std::string>(
           "--map-by", [&](const std::string& policy) { parse_map_by(policy, options.mapping); },
           "With slot, the default, neighbours have consecutive ranks; else those units take turns")
        ->type_name("slot|node|package|numa");
    app.add_flag_callback(
        "--oversubscribe", [&] { options.mapping.oversubscribes = true; }, "Allow more ranks than --hosts has slots");
    app.add_option_function<std::string>(
           "--bind-to", [&](const std::string& policy) { options.binding = parse_bind_to(policy); },
           "With share, the default, each rank gets an even share of this command's CPUs")
        ->type_name("share|core|hwthread|package|numa|none");
    app.add_flag("--report-bindings", options.reports_bindings, "Print each rank's CPUs");
}

inline void add_job_options(CLI::App& app, RunOptions& options) {
    app.add_option("--genv", options.settings.forwards, "As -x, for all programs")
        ->type_name("VAR=VALUE")
        ->allow_extra_args(false);
    app.add_flag("--keep-going", options.keeps_going, "When a rank fails, leave the others to end by themselves");
    add_time_option(
        app, "--timeout", [&](auto time) { options.timeout = time; },
        "End the job after this long, with status 124; 0 for never", true);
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
    Command app("tenon run [-n N] [OPTIONS] PROGRAM [ARGUMENT...] [: -n N PROGRAM [ARGUMENT...]]...", "Starts a job");
    app.footer(
        "Each program has its own -n, -x, --wdir and --hosts. For ':' as an argument, write '\\:'.\n"
        "The spellings of mpirun, mpiexec and oshrun work too, such as -np, -H, -f, -ppn, -env and -genv.");
    RunOptions options;
    ProgramOptions first(app);
    add_setting_options(app, options.settings);
    add_placement_options(app, options);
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
        ->excludes(first.ranks, first.hosts, first.hostfile, first.folder, debugs);
    const CLI::Option* version = app.add_flag("--version")->description("Print the version");

    const std::optional<Words> command = parse_options(app, respell_for(app, words));
    if (!version->empty()) std::cout << "tenon " PACKAGE_VERSION "\n";
    if (!command || !version->empty()) return success;
    if (options.waits_for_tool && !command->empty()) throw CLI::ExtrasError(*command);
    if (options.waits_for_tool) {
        std::ranges::copy(first.forwards, std::back_inserter(options.settings.forwards));
    } else {
        read_programs(app, first, *command, options);
    }
    const int ranks = options.waits_for_tool ? most_ranks : ranks_of(options.programs);
    if (!debugs->empty()) {
        options.debugger = {rank_in("--debug-rank", debug_rank, ranks), parse_debugger(debugger)};
        options.input.rank = options.debugger->rank;
    }
    if (!has_input->empty()) options.input = input_in(input, ranks);
    return run(options);
}

inline int mpi_command(const Words& words) {
    Command app("LAUNCHER tenon mpi [OPTIONS] PROGRAM [ARGUMENT...]", "Runs an unchanged MPI program over Tenon");
    app.footer("The MPI's own launcher starts it for each rank, as in: mpirun -n 64 tenon mpi ./solver");
    MpiOptions options;
    add_setting_options(app, options.settings);

    const std::optional<Words> command = parse_options(app, words);
    if (!command) return success;
    if (command->empty()) throw CLI::RequiredError("A program to run");
    options.command = *command;
    return exec_mpi_program(options);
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
