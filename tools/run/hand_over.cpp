#include "tools/run/hand_over.hpp"

#include "base/runtime/configure.hpp"
#include "mca_params/values.hpp"
#include "tools/program.hpp"
#include "tools/run/debugger.hpp"
#include "tools/run/exec_lists.hpp"
#include "tools/run/forwarding.hpp"
#include "tools/run/hosts.hpp"
#include "tools/run/rank_process.hpp"
#include "utils/errno_text.hpp"
#include "utils/host_name.hpp"
#include "utils/log.hpp"
#include "utils/string_list.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

namespace tenon::tools {
namespace {

using Words = std::vector<std::string>;

// Linux limits the length of one variable.
constexpr std::size_t longest_part = 100'000;

// The rank to debug, and then its debugger's words.
constexpr const char* debugger_variable = "TENON_DEBUGGER";

std::string command_variable(std::size_t part) { return "TENON_PROGRAM_" + std::to_string(part); }

[[noreturn]] void execute(Words words, const utils::Environment& environment) {
    Words variables = variables_of(environment);
    ::execve(words.front().c_str(), pointers_to(words).data(), pointers_to(variables).data());
    throw Error(
        fmt::format("cannot run {} on {}: {}", utils::quote(words.front()), utils::host_name(), utils::errno_text()));
}

std::int64_t number_in(const utils::Environment& environment, const char* variable) {
    return params::parse_integer(utils::value_of(environment, variable)).value_or(1);
}

// One of several tasks of srun's that starts a job of its own keeps it on its node.
bool is_in_allocation(const utils::Environment& environment) {
    return number_in(environment, "SLURM_JOB_NUM_NODES") > 1 && number_in(environment, "SLURM_STEP_NUM_TASKS") <= 1;
}

// MPICH's launcher has the same name, and no PMIx server.
std::string find_mpirun(const utils::Environment& environment) {
    for (const char* name : {"prterun", "mpirun.openmpi", "mpirun"}) {
        const std::optional<std::string> file = find_in_path(name, environment);
        std::error_code ignored;
        if (file && std::filesystem::canonical(*file, ignored).extension() != ".hydra") return *file;
    }
    throw UsageError(
        "--hosts needs prterun or Open MPI's mpirun in PATH, or a Slurm allocation. On Debian it is the package "
        "openmpi-bin");
}

void refuse_if(bool is_given, const char* option, const char* launcher) {
    if (is_given) throw UsageError(fmt::format("{} is not available for a job that {} starts", option, launcher));
}

void refuse_local_options(const RunOptions& options, const char* launcher) {
    refuse_if(options.style.xml, "--xml", launcher);
    refuse_if(options.output_folder.has_value(), "--output-dir", launcher);
    refuse_if(options.input.from == Input::From::tools, "--stdin tool", launcher);
}

std::string reader_of_input(const RunOptions& options) {
    return options.input.from == Input::From::launcher ? std::to_string(options.input.rank) : "none";
}

Words mpirun_command(const RunOptions& options, const JobSettings& settings, const utils::Environment& environment) {
    Words hosts;
    for (const Host& host : place_on_hosts(options)) hosts.push_back(fmt::format("{}:{}", host.name, host.ranks));
    Words words = {find_mpirun(environment), "--host", utils::join(hosts, ","), "-n", std::to_string(options.ranks)};
    const bool is_prterun = words.front().ends_with("/prterun");
    const char* const launcher = is_prterun ? "prterun" : "mpirun";
    refuse_local_options(options, launcher);
    // With --enable-recovery it would exit with 0, and leave a death at start-up unnoticed.
    refuse_if(options.keeps_going, "--keep-going", launcher);
    refuse_if(options.stops_in_init && !is_prterun, "--stop-in-init", launcher);

    const char* const binding = std::array{"none", "core:overload-allowed", "hwthread:overload-allowed", "none"}.at(
        static_cast<std::size_t>(options.binding));
    words.insert(words.end(), {"--map-by", "slot", "--bind-to", binding, "--stdin", reader_of_input(options)});
    const auto add_if = [&](bool is_wanted, const char* option) {
        if (is_wanted) words.emplace_back(option);
    };
    add_if(::geteuid() == 0, "--allow-run-as-root");
    add_if(options.reports_bindings, "--report-bindings");
    add_if(options.style.tags, "--tag-output");
    add_if(options.style.timestamps, "--timestamp-output");
    add_if(options.stops_in_init, "--stop-in-init");
    const Forwarding forwarding(settings);
    for (const auto& [name, value] : environment) {
        if (forwarding.includes(name)) words.insert(words.end(), {"-x", name});
    }
    return words;
}

// Slurm takes a number of ranks for each host only as a list with an entry for each rank.
Words srun_command(const RunOptions& options, const utils::Environment& environment) {
    const std::optional<std::string> srun = find_in_path("srun", environment);
    if (!srun) throw UsageError("this is a Slurm allocation of several nodes, and srun is not in PATH");
    refuse_local_options(options, "srun");
    refuse_if(options.style.timestamps, "--timestamp-output", "srun");
    refuse_if(options.stops_in_init, "--stop-in-init", "srun");
    Words words = {*srun, "--mpi=pmix", "--export=ALL", "--overcommit", "--ntasks=" + std::to_string(options.ranks)};
    words.emplace_back(options.keeps_going ? "--kill-on-bad-exit=0" : "--kill-on-bad-exit=1");
    words.push_back("--input=" + reader_of_input(options));
    if (options.style.tags) words.emplace_back("--label");
    std::int64_t nodes = std::min<std::int64_t>(options.ranks, number_in(environment, "SLURM_JOB_NUM_NODES"));
    if (options.hosts) {
        const std::vector<Host> hosts = place_on_hosts(options);
        Words by_rank;
        for (const Host& host : hosts) by_rank.insert(by_rank.end(), static_cast<std::size_t>(host.ranks), host.name);
        words.insert(words.end(), {"--distribution=arbitrary", "--nodelist=" + utils::join(by_rank, ",")});
        nodes = std::ssize(hosts);
    }
    words.push_back("--nodes=" + std::to_string(nodes));
    Words binding;
    if (options.reports_bindings) binding.emplace_back("verbose");
    if (options.binding != Binding::share)
        binding.emplace_back(std::array{"", "cores", "threads", "none"}.at(static_cast<std::size_t>(options.binding)));
    if (!binding.empty()) words.push_back("--cpu-bind=" + utils::join(binding, ","));
    return words;
}

// The launchers' own limits count in minutes, or end with a status of their own.
Words time_limit(std::chrono::nanoseconds timeout, const utils::Environment& environment) {
    return {find_program("timeout", environment), "--foreground", "--verbose", "--kill-after=30",
            fmt::format("{:.9f}", std::chrono::duration<double>(timeout).count())};
}

}  // namespace

bool needs_another_launcher(const RunOptions& options, const utils::Environment& environment) {
    return options.hosts || (options.ranks > 1 && is_in_allocation(environment));
}

void hand_over(const RunOptions& options, const JobSettings& settings, const std::string& program) {
    utils::Environment environment = settings.environment;
    params::carry_tune_files(base::gather_settings(environment), environment);
    Words command = options.command;
    command.front() = std::filesystem::absolute(program);
    const std::string packed = utils::pack(command);
    for (std::size_t part = 0; part * longest_part < packed.size(); ++part)
        environment[command_variable(part)] = packed.substr(part * longest_part, longest_part);

    if (options.debugger) {
        const Words debugger = {std::to_string(options.debugger->rank), utils::pack(options.debugger->command)};
        environment[debugger_variable] = utils::pack(debugger);
    }
    if (options.debugger || options.stops_in_init) wait_for_debugging(environment);

    Words words = options.timeout ? time_limit(*options.timeout, environment) : Words();
    const bool is_for_slurm = is_in_allocation(environment);
    std::ranges::move(
        is_for_slurm ? srun_command(options, environment) : mpirun_command(options, settings, environment),
        std::back_inserter(words));
    if (is_for_slurm) {
        std::erase_if(environment, [forwarding = Forwarding(settings)](const auto& variable) {
            return forwarding.excludes(variable.first) && !variable.first.starts_with("SLURM_");
        });
    }
    words.insert(words.end(), {own_program(), std::string(become_rank_command)});
    execute(std::move(words), environment);
}

void become_handed_over_rank() {
    utils::Environment environment = utils::read_environment();
    std::string packed;
    for (std::size_t part = 0; auto variable = environment.extract(command_variable(part)); ++part)
        packed += variable.mapped();
    if (packed.empty()) throw UsageError(fmt::format("only `tenon run` calls `tenon {}`", become_rank_command));
    Words command = utils::unpack(packed);
    if (const auto variable = environment.extract(debugger_variable)) {
        const Words debugger = utils::unpack(variable.mapped());
        if (debugger.at(0) == utils::value_of(environment, "PMIX_RANK"))
            command = under_debugger({0, utils::unpack(debugger.at(1))}, command.front(), command, environment);
    }
    execute(std::move(command), environment);
}

}  // namespace tenon::tools
