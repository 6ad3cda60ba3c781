#include "tools/run/hand_over.hpp"

#include "base/runtime/configure.hpp"
#include "mca_params/values.hpp"
#include "tools/run/exec_lists.hpp"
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

struct Host {
    std::string name;
    int ranks;
};

// Linux limits the length of one variable.
constexpr std::size_t longest_part = 100'000;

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

Host parse_host(const std::string& word) {
    const std::size_t colon = word.find(':');
    const std::string name = word.substr(0, colon);
    const std::int64_t ranks =
        colon == std::string::npos ? 0 : params::parse_integer(word.substr(colon + 1)).value_or(0);
    const auto is_plain = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
    };
    if (name.empty() || name.starts_with('-') || !std::ranges::all_of(name, is_plain) ||
        (colon != std::string::npos && (ranks < 1 || ranks > most_ranks)))
        throw UsageError(fmt::format("--hosts: {} is not HOST or HOST:RANKS", utils::quote(word)));
    return {name, static_cast<int>(ranks)};
}

/// The hosts without a number share the ranks that are left, the first ones taking more.
std::vector<Host> place_on_hosts(const RunOptions& options) {
    std::vector<Host> hosts;
    std::ranges::transform(utils::split(*options.hosts, ','), std::back_inserter(hosts), parse_host);
    if (hosts.empty()) throw UsageError("--hosts names no host");
    int left = options.ranks;
    for (const Host& host : hosts) {
        if (std::ranges::count(hosts, host.name, &Host::name) > 1)
            throw UsageError(fmt::format("--hosts names {} twice. Write {}:RANKS", host.name, host.name));
        left -= host.ranks;
    }
    auto open = static_cast<int>(std::ranges::count(hosts, 0, &Host::ranks));
    if (left < 0 || (left > 0 && open == 0))
        throw UsageError(
            fmt::format("--hosts places {} ranks, and -n asks for {}", options.ranks - left, options.ranks));
    for (Host& host : hosts) {
        if (host.ranks != 0) continue;
        host.ranks = (left + open - 1) / open;
        left -= host.ranks;
        --open;
    }
    std::erase_if(hosts, [](const Host& host) { return host.ranks == 0; });
    return hosts;
}

std::optional<std::string> find_launcher(const std::string& name, const utils::Environment& environment) {
    for (const std::string& folder : utils::split(utils::value_of(environment, "PATH"), ':')) {
        if (std::string file = fmt::format("{}/{}", folder, name); ::access(file.c_str(), X_OK) == 0) return file;
    }
    return std::nullopt;
}

// MPICH's launcher has the same name, and no PMIx server.
std::string find_mpirun(const utils::Environment& environment) {
    for (const char* name : {"prterun", "mpirun.openmpi", "mpirun"}) {
        const std::optional<std::string> file = find_launcher(name, environment);
        std::error_code ignored;
        if (file && std::filesystem::canonical(*file, ignored).extension() != ".hydra") return *file;
    }
    throw UsageError(
        "--hosts needs prterun or Open MPI's mpirun in PATH, or a Slurm allocation. On Debian it is the package "
        "openmpi-bin");
}

Words mpirun_command(const RunOptions& options, const JobSettings& settings, const utils::Environment& environment) {
    Words hosts;
    for (const Host& host : place_on_hosts(options)) hosts.push_back(fmt::format("{}:{}", host.name, host.ranks));
    Words words = {find_mpirun(environment),
                   "--host",
                   utils::join(hosts, ","),
                   "-n",
                   std::to_string(options.ranks),
                   "--map-by",
                   "slot",
                   "--bind-to",
                   "none"};
    if (::geteuid() == 0) words.emplace_back("--allow-run-as-root");
    if (options.reports_bindings) utils::report("ranks that mpirun starts are not bound.");
    for (const auto& [name, value] : environment) {
        if (name.starts_with("TENON_") || settings.forwarded.contains(name)) words.insert(words.end(), {"-x", name});
    }
    return words;
}

// Slurm takes a number of ranks for each host only as a list with an entry for each rank.
Words srun_command(const RunOptions& options, const utils::Environment& environment) {
    const std::optional<std::string> srun = find_launcher("srun", environment);
    if (!srun) throw UsageError("this is a Slurm allocation of several nodes, and srun is not in PATH");
    Words words = {*srun,          "--mpi=pmix",
                   "--export=ALL", "--kill-on-bad-exit",
                   "--overcommit", "--ntasks=" + std::to_string(options.ranks)};
    std::int64_t nodes = std::min<std::int64_t>(options.ranks, number_in(environment, "SLURM_JOB_NUM_NODES"));
    if (options.hosts) {
        const std::vector<Host> hosts = place_on_hosts(options);
        Words by_rank;
        for (const Host& host : hosts) by_rank.insert(by_rank.end(), static_cast<std::size_t>(host.ranks), host.name);
        words.insert(words.end(), {"--distribution=arbitrary", "--nodelist=" + utils::join(by_rank, ",")});
        nodes = std::ssize(hosts);
    }
    words.push_back("--nodes=" + std::to_string(nodes));
    if (!options.binds) words.emplace_back("--cpu-bind=none");
    if (options.reports_bindings) words.emplace_back(options.binds ? "--cpu-bind=verbose" : "--cpu-bind=verbose,none");
    return words;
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

    Words words = is_in_allocation(environment) ? srun_command(options, environment)
                                                : mpirun_command(options, settings, environment);
    words.insert(words.end(), {std::filesystem::read_symlink("/proc/self/exe"), std::string(become_rank_command)});
    execute(std::move(words), environment);
}

void become_handed_over_rank() {
    utils::Environment environment = utils::read_environment();
    std::string packed;
    for (std::size_t part = 0; auto variable = environment.extract(command_variable(part)); ++part)
        packed += variable.mapped();
    if (packed.empty()) throw UsageError(fmt::format("only `tenon run` calls `tenon {}`", become_rank_command));
    execute(utils::unpack(packed), environment);
}

}  // namespace tenon::tools
