#include "tools/run/exec_launcher.hpp"

#include "base/config/configure.hpp"
#include "tools/program.hpp"
#include "tools/run/allocation.hpp"
#include "tools/run/debugger.hpp"
#include "tools/run/exec_lists.hpp"
#include "tools/run/forwarding.hpp"
#include "tools/run/hosts.hpp"
#include "tools/run/launcher_commands.hpp"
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

// Linux limits the length of one variable, so the packed commands are split over several.
constexpr std::size_t longest_part = 100'000;

// This variable holds the rank to debug, followed by the debugger's command.
constexpr const char* debugger_variable = "TENON_DEBUGGER";

// This one holds a number for the host of each rank, unless Slurm places the ranks.
constexpr const char* nodes_variable = "TENON_NODES";

std::string command_variable(std::size_t part) { return "TENON_PROGRAM_" + std::to_string(part); }

[[noreturn]] void execute(Words words, const utils::Environment& environment) {
    Words variables = variables_of(environment);
    ::execve(words.front().c_str(), pointers_to(words).data(), pointers_to(variables).data());
    throw Error(
        fmt::format("cannot run {} on {}: {}", utils::quote(words.front()), utils::host_name(), utils::errno_text()));
}

/// A host of a Slurm allocation gets its ranks from srun, even if it is this one.
bool are_all_here(const std::vector<Host>& hosts, const utils::Environment& environment) {
    return std::ranges::all_of(hosts, [&](const Host& host) {
        return is_loopback(host.name) || (host.name == utils::host_name() && !is_in_slurm_allocation(environment));
    });
}

std::string node_of_each_rank(const std::vector<Host>& hosts) {
    std::map<std::string, std::size_t> nodes;
    Words numbers;
    for (const Host& host : hosts) {
        const std::size_t node = nodes.emplace(host.name, nodes.size()).first->second;
        numbers.insert(numbers.end(), static_cast<std::size_t>(host.ranks), std::to_string(node));
    }
    return utils::join(numbers, ",");
}

Place find_place(int rank, utils::Environment& environment) {
    if (const auto variable = environment.extract(nodes_variable)) {
        const Words nodes = utils::split(variable.mapped(), ',');
        const auto on_own_node = [&](std::ptrdiff_t ranks) {
            return static_cast<int>(
                std::count(nodes.begin(), nodes.begin() + ranks, nodes.at(static_cast<std::size_t>(rank))));
        };
        return {rank, static_cast<int>(nodes.size()), on_own_node(rank), on_own_node(std::ssize(nodes))};
    }
    const auto number = [&](const char* variable) {
        return utils::parse_whole<int>(utils::value_of(environment, variable)).value_or(0);
    };
    const std::vector<int> tasks = parse_slurm_counts(utils::value_of(environment, "SLURM_STEP_TASKS_PER_NODE"));
    const auto node = static_cast<std::size_t>(number("SLURM_NODEID"));
    if (node >= tasks.size()) throw Error("srun has not said how many tasks this node has");
    return {rank, number("SLURM_STEP_NUM_TASKS"), number("SLURM_LOCALID"), tasks[node]};
}

// Returns a timeout(1) prefix for the command. The launchers' own limits count in minutes, or give another exit status.
Words time_limit(std::chrono::nanoseconds timeout, const utils::Environment& environment) {
    return {find_program("timeout", environment), "--foreground", "--verbose", "--kill-after=30",
            fmt::format("{:.9f}", std::chrono::duration<double>(timeout).count())};
}

// Packs a program's number of ranks, working directory, variables and command into one string.
std::string pack_program(const Program& program, const utils::Environment& environment) {
    namespace fs = std::filesystem;
    Words command = program.command;
    command.front() = fs::absolute(fs::path(program.folder) / file_of(program, environment));
    return utils::pack({std::to_string(program.ranks), program.folder.empty() ? "" : fs::absolute(program.folder),
                        utils::pack(variables_of(program.variables)), utils::pack(command)});
}

Program unpack_program_of(std::int64_t rank, const std::string& packed) {
    for (const std::string& one : utils::unpack(packed)) {
        const Words parts = utils::unpack(one);
        const int ranks = std::stoi(parts.at(0));
        rank -= ranks;
        if (rank >= 0) continue;
        Words variables = utils::unpack(parts.at(2));
        return {.ranks = ranks,
                .command = utils::unpack(parts.at(3)),
                .variables = utils::read_environment(pointers_to(variables).data()),
                .folder = parts.at(1)};
    }
    throw Error("the launcher has started more ranks than the job has");
}

}  // namespace

bool needs_another_launcher(const RunOptions& options, const utils::Environment& environment) {
    if (names_hosts(options)) return !are_all_here(place_job(options, environment), environment);
    return ranks_of(options.programs) > 1 &&
           (is_in_slurm_allocation(environment) || is_in_other_allocation(environment));
}

void exec_launcher(const RunOptions& options, const JobSettings& settings) {
    utils::Environment environment = settings.environment;
    params::carry_tune_files(base::gather_settings(environment), environment);
    Words programs;
    for (const Program& program : options.programs) programs.push_back(pack_program(program, environment));
    const std::string packed = utils::pack(programs);
    for (std::size_t part = 0; part * longest_part < packed.size(); ++part)
        environment[command_variable(part)] = packed.substr(part * longest_part, longest_part);

    if (options.debugger) {
        const Words debugger = {std::to_string(options.debugger->rank), utils::pack(options.debugger->command)};
        environment[debugger_variable] = utils::pack(debugger);
    }
    if (options.debugger || options.stops_in_init) wait_for_debugging(environment);

    const bool is_for_slurm = is_in_slurm_allocation(environment);
    if (!is_for_slurm || names_hosts(options))
        environment[nodes_variable] = node_of_each_rank(place_job(options, environment));
    Words words = options.timeout ? time_limit(*options.timeout, environment) : Words();
    std::ranges::move(
        is_for_slurm ? srun_command(options, environment) : mpirun_command(options, settings, environment),
        std::back_inserter(words));
    if (is_for_slurm) {
        std::erase_if(environment, [forwarding = Forwarding(settings)](const auto& variable) {
            return forwarding.excludes(variable.first) && !variable.first.starts_with("SLURM_");
        });
    }
    execute(std::move(words), environment);
}

void exec_rank_program() {
    utils::Environment environment = utils::read_environment();
    std::string packed;
    for (std::size_t part = 0; auto variable = environment.extract(command_variable(part)); ++part)
        packed += variable.mapped();
    if (packed.empty()) throw UsageError(fmt::format("only `tenon run` calls `tenon {}`", become_rank_command));
    const std::string rank = utils::value_of(environment, "PMIX_RANK");
    if (rank.empty()) throw Error("the launcher has not set PMIX_RANK, so it has no PMIx server");
    const Program program = unpack_program_of(std::stoi(rank), packed);
    find_place(std::stoi(rank), environment).write_to(environment);
    Words command = program.command;
    if (const auto variable = environment.extract(debugger_variable)) {
        const Words debugger = utils::unpack(variable.mapped());
        if (debugger.at(0) == rank)
            command = under_debugger({0, utils::unpack(debugger.at(1))}, command.front(), command, environment);
    }
    if (!program.folder.empty()) {
        command.front() = std::filesystem::absolute(command.front());
        if (::chdir(program.folder.c_str()) != 0) {
            const std::string why = utils::errno_text();
            throw Error(
                fmt::format("cannot start in {} on {}: {}", utils::quote(program.folder), utils::host_name(), why));
        }
    }
    execute(std::move(command), environment_of(program, environment));
}

}  // namespace tenon::tools
