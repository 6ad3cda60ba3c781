#include "tools/run/launcher_commands.hpp"

#include "tools/program.hpp"
#include "tools/run/allocation.hpp"
#include "tools/run/exec_launcher.hpp"
#include "tools/run/forwarding.hpp"
#include "tools/run/hosts.hpp"
#include "utils/host_name.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

namespace tenon::tools {
namespace {

using Words = std::vector<std::string>;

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

/// Returns mpirun's placement options for each program. For the sequential mapper, a host is listed for each rank: no
/// other mapper keeps to the order and the counts when a host's ranks are not consecutive, or programs share it.
std::vector<Words> mpirun_placements(const std::vector<Program>& programs, const std::vector<Host>& hosts,
                                     bool is_sequential) {
    Words counted;
    for (const Host& host : hosts) counted.push_back(fmt::format("{}:{}", host.name, host.ranks));
    const Words by_rank = host_of_each_rank(hosts);
    std::vector<Words> placements;
    for (auto first = by_rank.begin(); const Program& program : programs) {
        const Words own = is_sequential ? Words(first, first + program.ranks) : counted;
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

/// Without --bind-to, a mapping by package or NUMA domain also binds to that.
Binding binding_for(const RunOptions& options) {
    if (options.binding != Binding::share) return options.binding;
    if (options.mapping.unit == MapBy::package) return Binding::package;
    return options.mapping.unit == MapBy::numa ? Binding::numa : Binding::share;
}

Words mpirun_mapping(const RunOptions& options, bool is_sequential, bool is_prterun,
                     const utils::Environment& environment) {
    const std::string package = is_prterun ? "package" : "socket";
    const MapBy unit = options.mapping.unit;
    const bool is_within_node = unit == MapBy::package || unit == MapBy::numa;
    if (is_sequential && is_within_node)
        throw UsageError("on several hosts, --map-by package or numa is only for a job of one program");
    std::string mapping = is_sequential ? "seq" : unit == MapBy::package ? package : is_within_node ? "numa" : "slot";
    // A launcher that reads the allocation itself would refuse more ranks than slots.
    if (is_sequential || has_allocation(environment)) mapping += ":OVERSUBSCRIBE";
    const std::string binding =
        Words{"none", "core", "hwthread", package, "numa", "none"}.at(static_cast<std::size_t>(binding_for(options)));
    return {"--map-by", mapping, "--bind-to", binding == "none" ? binding : binding + ":overload-allowed"};
}

// Slurm takes a number of ranks for each host only as a list with an entry for each rank.
Words srun_mapping(const RunOptions& options, const utils::Environment& environment) {
    if (names_hosts(options)) {
        const Words by_rank = host_of_each_rank(place_job(options, environment));
        return {"--distribution=arbitrary", "--nodelist=" + utils::join(by_rank, ","),
                "--nodes=" + std::to_string(std::set(by_rank.begin(), by_rank.end()).size())};
    }
    const int ranks = ranks_of(options.programs);
    const auto& [unit, per_node, oversubscribes] = options.mapping;
    require_nodes_for(ranks, slurm_nodes(environment), options.mapping);
    const int most_nodes = per_node == 0 || unit == MapBy::node ? ranks : (ranks + per_node - 1) / per_node;
    Words words = {"--nodes=" + std::to_string(std::min(most_nodes, slurm_nodes(environment)))};
    if (unit == MapBy::node) words.emplace_back("--distribution=cyclic");
    if (unit != MapBy::node && per_node != 0) words.push_back("--distribution=plane=" + std::to_string(per_node));
    return words;
}

}  // namespace

Words mpirun_command(const RunOptions& options, const JobSettings& settings, utils::Environment& environment) {
    const std::vector<Host> hosts = place_job(options, environment);
    keep_names_whole(hosts, environment);
    const bool is_sequential = options.programs.size() > 1 || options.mapping.unit == MapBy::node;
    const std::vector<Words> placements = mpirun_placements(options.programs, hosts, is_sequential);
    Words words = {find_mpirun(environment)};
    std::ranges::copy(placements.front(), std::back_inserter(words));
    const bool is_prterun = words.front().ends_with("/prterun");
    const char* const launcher = is_prterun ? "prterun" : "mpirun";
    refuse_local_options(options, launcher);
    // With --enable-recovery, mpirun would exit with 0, and would not notice a rank that dies at start-up.
    refuse_if(options.keeps_going, "--keep-going", launcher);
    refuse_if(options.stops_in_init && !is_prterun, "--stop-in-init", launcher);

    std::ranges::move(mpirun_mapping(options, is_sequential, is_prterun, environment), std::back_inserter(words));
    words.insert(words.end(), {"--stdin", reader_of_input(options)});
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
    std::ranges::move(srun_mapping(options, environment), std::back_inserter(words));
    Words binding;
    if (options.reports_bindings) binding.emplace_back("verbose");
    if (const Binding unit = binding_for(options); unit != Binding::share)
        binding.emplace_back(
            std::array{"", "cores", "threads", "sockets", "ldoms", "none"}.at(static_cast<std::size_t>(unit)));
    if (!binding.empty()) words.push_back("--cpu-bind=" + utils::join(binding, ","));
    words.insert(words.end(), {own_program(), std::string(become_rank_command)});
    return words;
}

}  // namespace tenon::tools
