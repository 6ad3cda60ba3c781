#include "tools/run/exec_launcher.hpp"

#include "base/config/configure.hpp"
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
#include <set>

namespace tenon::tools {
namespace {

using Words = std::vector<std::string>;

// Linux limits the length of one variable, so the packed commands are split over several.
constexpr std::size_t longest_part = 100'000;

// This variable holds the rank to debug, followed by the debugger's command.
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

// If this process is one of several tasks of srun, the job that it starts stays on its own node.
bool is_in_slurm_allocation(const utils::Environment& environment) {
    return number_in(environment, "SLURM_JOB_NUM_NODES") > 1 && number_in(environment, "SLURM_STEP_NUM_TASKS") <= 1;
}

// The same holds for a rank of any launcher under PBS, LSF or Grid Engine. Slurm can imitate their variables, so they
// are ignored under Slurm.
bool is_in_other_allocation(const utils::Environment& environment) {
    return !environment.contains("SLURM_JOB_NUM_NODES") && !is_under_a_launcher() &&
           allocated_hosts(environment).size() > 1;
}

bool names_hosts(const RunOptions& options) { return options.hosts || options.programs.front().hosts; }

/// Returns the job's hosts in rank order. If each program has its own --hosts, a host may appear more than once.
std::vector<Host> place_job(const RunOptions& options, const utils::Environment& environment) {
    if (options.hosts) return place_on_hosts(*options.hosts, ranks_of(options.programs));
    if (!names_hosts(options)) return place_in_slots(allocated_hosts(environment), ranks_of(options.programs));
    std::vector<Host> hosts;
    for (const Program& program : options.programs)
        std::ranges::move(place_on_hosts(program.hosts.value(), program.ranks), std::back_inserter(hosts));
    return hosts;
}

Words host_of_each_rank(const std::vector<Host>& hosts) {
    Words names;
    for (const Host& host : hosts) names.insert(names.end(), static_cast<std::size_t>(host.ranks), host.name);
    return names;
}

// MPICH's launcher has the same name, and no PMIx server.
std::string find_mpirun(const utils::Environment& environment) {
    for (const char* name : {"prterun", "mpirun.openmpi", "mpirun"}) {
        const std::optional<std::string> file = find_in_path(name, environment);
        std::error_code ignored;
        if (file && std::filesystem::canonical(*file, ignored).extension() != ".hydra") return *file;
    }
    throw UsageError(
        "a job on several hosts needs prterun or Open MPI's mpirun in PATH, or a Slurm allocation. On Debian it is "
        "the package openmpi-bin");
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

/// Returns mpirun's placement options for each program. With several programs, a host is listed for each rank, for the
/// sequential mapper: no other mapper keeps to the rank counts when programs share a host.
std::vector<Words> mpirun_placements(const std::vector<Program>& programs, const std::vector<Host>& hosts) {
    Words counted;
    for (const Host& host : hosts) counted.push_back(fmt::format("{}:{}", host.name, host.ranks));
    const Words by_rank = host_of_each_rank(hosts);
    std::vector<Words> placements;
    for (auto first = by_rank.begin(); const Program& program : programs) {
        const Words own = programs.size() == 1 ? counted : Words(first, first + program.ranks);
        placements.push_back({"--host", utils::join(own, ","), "-n", std::to_string(program.ranks)});
        first += program.ranks;
    }
    return placements;
}

// mpirun and prterun cut each name at its first dot unless they are told not to, and so take pod.a and pod.b for one
// host. Open MPI 4, once told, no longer finds its own host unless another one's name has a dot.
void keep_names_whole(const std::vector<Host>& hosts, utils::Environment& environment) {
    environment.try_emplace("PRTE_MCA_prte_keep_fqdn_hostnames", "1");
    const auto is_remote_with_dot = [](const std::string& name) {
        return name.find('.') != std::string::npos && name != utils::host_name() && !is_local_address(name);
    };
    if (std::ranges::any_of(hosts, is_remote_with_dot, &Host::name))
        environment.try_emplace("OMPI_MCA_orte_keep_fqdn_hostnames", "1");
}

Words mpirun_command(const RunOptions& options, const JobSettings& settings, utils::Environment& environment) {
    const std::vector<Host> hosts = place_job(options, environment);
    keep_names_whole(hosts, environment);
    const std::vector<Words> placements = mpirun_placements(options.programs, hosts);
    Words words = {find_mpirun(environment)};
    std::ranges::copy(placements.front(), std::back_inserter(words));
    const bool is_prterun = words.front().ends_with("/prterun");
    const char* const launcher = is_prterun ? "prterun" : "mpirun";
    refuse_local_options(options, launcher);
    // With --enable-recovery, mpirun would exit with 0, and would not notice a rank that dies at start-up.
    refuse_if(options.keeps_going, "--keep-going", launcher);
    refuse_if(options.stops_in_init && !is_prterun, "--stop-in-init", launcher);

    const char* const binding = std::array{"none", "core:overload-allowed", "hwthread:overload-allowed", "none"}.at(
        static_cast<std::size_t>(options.binding));
    // A launcher that reads the allocation itself would refuse more ranks than slots.
    const char* const by_slot = has_allocation(environment) ? "slot:OVERSUBSCRIBE" : "slot";
    const char* const mapping = placements.size() == 1 ? by_slot : "seq:OVERSUBSCRIBE";
    words.insert(words.end(), {"--map-by", mapping, "--bind-to", binding, "--stdin", reader_of_input(options)});
    const auto add_if = [&](bool is_wanted, const char* option) {
        if (is_wanted) words.emplace_back(option);
    };
    add_if(::geteuid() == 0, "--allow-run-as-root");
    add_if(options.reports_bindings, "--report-bindings");
    add_if(options.style.tags, "--tag-output");
    add_if(options.style.timestamps, "--timestamp-output");
    add_if(options.stops_in_init, "--stop-in-init");
    const Forwarding forwarding(settings);
    for (const Words& placement : placements) {
        if (&placement != &placements.front()) {
            words.emplace_back(":");
            std::ranges::copy(placement, std::back_inserter(words));
        }
        for (const auto& [name, value] : environment) {
            if (forwarding.includes(name)) words.insert(words.end(), {"-x", name});
        }
        words.insert(words.end(), {own_program(), std::string(become_rank_command)});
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
    const int ranks = ranks_of(options.programs);
    Words words = {*srun, "--mpi=pmix", "--export=ALL", "--overcommit", "--ntasks=" + std::to_string(ranks)};
    words.emplace_back("--unbuffered");  // otherwise the rank buffers lines, and Slurm buffers unfinished ones
    words.emplace_back(options.keeps_going ? "--kill-on-bad-exit=0" : "--kill-on-bad-exit=1");
    words.push_back("--input=" + reader_of_input(options));
    if (options.style.tags) words.emplace_back("--label");
    std::int64_t nodes = std::min<std::int64_t>(ranks, number_in(environment, "SLURM_JOB_NUM_NODES"));
    if (names_hosts(options)) {
        const Words by_rank = host_of_each_rank(place_job(options, environment));
        words.insert(words.end(), {"--distribution=arbitrary", "--nodelist=" + utils::join(by_rank, ",")});
        nodes = std::ssize(std::set(by_rank.begin(), by_rank.end()));
    }
    words.push_back("--nodes=" + std::to_string(nodes));
    Words binding;
    if (options.reports_bindings) binding.emplace_back("verbose");
    if (options.binding != Binding::share)
        binding.emplace_back(std::array{"", "cores", "threads", "none"}.at(static_cast<std::size_t>(options.binding)));
    if (!binding.empty()) words.push_back("--cpu-bind=" + utils::join(binding, ","));
    words.insert(words.end(), {own_program(), std::string(become_rank_command)});
    return words;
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
    return names_hosts(options) || (ranks_of(options.programs) > 1 &&
                                    (is_in_slurm_allocation(environment) || is_in_other_allocation(environment)));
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

    Words words = options.timeout ? time_limit(*options.timeout, environment) : Words();
    const bool is_for_slurm = is_in_slurm_allocation(environment);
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
    const Program program = unpack_program_of(params::parse_integer(rank).value_or(0), packed);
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
