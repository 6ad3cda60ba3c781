// The options of `tenon info`, `tenon scaffold` and `tenon check`.
#pragma once

#include "tools/check/command/check.hpp"
#include "tools/command_line/options.hpp"
#include "tools/info/info.hpp"
#include "tools/scaffold/scaffold.hpp"

namespace tenon::tools {

inline int info_command(const Words& words) {
    Command app("tenon info [OPTIONS]", "Shows the components and parameters that a job would get");
    InfoOptions options;
    add_setting_options(app, options.settings);
    CLI::Option* json = app.add_flag("--json", options.as_json, "Print JSON");
    CLI::Option* all = app.add_flag("--params", options.shows_parameters, "Every parameter, with its value and origin");
    CLI::Option* get = app.add_option_function<std::string>(
                              "--get", [&](const std::string& name) { options.get = name; }, "One bare value")
                           ->type_name("NAME")
                           ->excludes(json, all);
    CLI::Option* check =
        app.add_option("--check", options.file_to_check,
                       "Try a site's file on the jobs that a cluster has, and say what becomes of each setting")
            ->type_name("FILE")
            ->excludes(all, get);
    CLI::Option* names = app.add_flag("--names", options.lists_names, "The parameters' names, one on each line")
                             ->excludes(json, all, get, check);
    CLI::Option* values =
        app.add_option("--values", options.values_of, "The components or choices that a parameter takes")
            ->type_name("NAME")
            ->excludes(json, all, get, check, names);
    CLI::Option* which = app.add_option_function<std::string>(
                                "--which", [&](const std::string& name) { options.which = name; },
                                "What runs for an operation, such as allreduce, and by which rule")
                             ->type_name("OPERATION")
                             ->excludes(all, get, check, names, values);
    add_size_option(app, "--size", [&](auto size) { options.bytes = size; }, "For blocks of this size")->needs(which);
    const CLI::Option* ranks = add_ranks_option(app, options.cluster.ranks, "The ranks of the job. The default is 2");
    add_cluster_options(app, options.cluster, nullptr);
    app.add_flag("--mpi", options.cluster.is_guest, "For a job under `tenon mpi`");
    app.add_option("--program", options.job.program, "The program, for sections that ask")->type_name("NAME");
    app.add_option("--partition", options.job.partition, "The partition, likewise")->type_name("NAME");
    app.add_option("--host", options.job.hosts, "A host, likewise")->type_name("NAME")->allow_extra_args(false);

    const std::optional<Words> rest = parse_options(app, words);
    for (const std::string& name : Words{ranks->get_name(), "--nodes", "--transport", "--crowded", "--mpi", "--program",
                                         "--partition", "--host"}) {
        if (app.count(name) == 0) continue;
        if (which->empty() && get->empty() && all->empty())
            throw CLI::RequiresError(name, "--which, --get or --params");
        options.describes_job = true;
    }
    if (rest && !rest->empty()) throw CLI::ExtrasError(*rest);
    return rest ? info(options) : success;
}

inline int scaffold_command(const Words& words) {
    Command app("tenon scaffold [OPTIONS] FRAMEWORK NAME DIR", "Writes a working component to start from");
    ScaffoldOptions options;
    app.add_flag("--cxx", options.is_cxx, "Write it in C++, through the adapter, and not in C");
    app.add_flag("--wrapper", options.is_wrapper, "Write one that delegates to the next candidate");

    const std::optional<Words> rest = parse_mixed(app, words);
    if (!rest) return success;
    if (rest->size() != 3) throw CLI::ValidationError("It takes FRAMEWORK, NAME and DIR");
    options.framework = rest->at(0);
    options.name = rest->at(1);
    options.folder = rest->at(2);
    return scaffold(options);
}

inline int check_command(const Words& words) {
    Command app("[LAUNCHER] tenon check [OPTIONS] FRAMEWORK NAME [CASE...]", "Checks a component against its contract");
    CheckOptions options;
    add_ranks_option(app, options.ranks,
                     "The number of ranks to start. The default is 2 and then 5, or the launcher's job");
    add_setting_options(app, options.settings);
    app.add_flag("--json", options.as_json, "Print JSON");
    CLI::Option* quick = app.add_flag_callback(
        "--quick", [&] { options.depth = check::Depth::quick; },
        "Take seconds: small sizes, and no parameter is varied");
    app.add_flag_callback(
           "--thorough", [&] { options.depth = check::Depth::thorough; },
           "Take as long as it needs: more combinations, and sizes past 4 GiB")
        ->excludes(quick);
    app.add_flag("--fail-fast", options.stops_early, "Stop at the first failure");
    add_time_option(
        app, "--timeout", [&](auto time) { options.time_limit = time; }, "For each step of a case. The default is 60s");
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

}  // namespace tenon::tools
