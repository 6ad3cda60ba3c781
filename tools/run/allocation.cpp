#include "tools/run/allocation.hpp"

#include "base/bootstrap/launcher.hpp"
#include "utils/errno_text.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <fstream>

namespace tenon::tools {
namespace {

constexpr const char* lsf_list = "LSB_MCPU_HOSTS";

// The variables that name a file, and whether its lines have a number of slots.
constexpr std::array<std::pair<const char*, bool>, 3> node_files = {
    {{"LSB_DJOB_HOSTFILE", false}, {"PE_HOSTFILE", true}, {"PBS_NODEFILE", false}}};

/// Adds slots to a host, which may be listed already. Returns false if the name or the number is malformed.
bool add_slots(std::vector<HostEntry>& hosts, const std::string& name, const std::string& slots) {
    const int count = utils::parse_whole<int>(slots).value_or(-1);
    if (!is_host_name(name) || count < 0) return false;
    if (count == 0) return true;
    auto host = std::ranges::find(hosts, name, &HostEntry::name);
    if (host == hosts.end()) host = hosts.insert(host, {name, 0});
    host->slots = std::min(host->slots + std::min(count, most_ranks), most_ranks);
    return true;
}

/// Each line names a host, and counts as one slot. With `has_slots`, a line has a host, its number of slots, and
/// further fields that are ignored.
std::vector<HostEntry> read_node_file(const char* variable, const std::string& path, bool has_slots) {
    const std::string subject = fmt::format("{} names {}", variable, utils::quote(path));
    std::ifstream file(path);
    std::vector<HostEntry> hosts;
    std::string line;
    for (int number = 1; std::getline(file, line); ++number) {
        if (number == 1 && line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
        const std::vector<std::string> words = blank_separated(line.substr(0, line.find('#')));
        if (words.empty()) continue;
        const bool is_whole = (has_slots ? words.size() >= 2 : words.size() == 1) &&
                              utils::trim(line).find('\r') == std::string_view::npos;
        if (!is_whole || !add_slots(hosts, words[0], has_slots ? words[1] : "1"))
            throw UsageError(fmt::format("{}, whose line {} is not {}: {}", subject, number,
                                         has_slots ? "HOST SLOTS ..." : "one host's name", utils::quote(line)));
    }
    if (!file.eof()) {
        const std::string why = utils::errno_text();
        throw UsageError(fmt::format("{}, which cannot be read: {}. Unset it to run on this host alone", subject, why));
    }
    if (hosts.empty()) throw UsageError(subject + ", which has no host. Unset it to run on this host alone");
    return hosts;
}

std::vector<HostEntry> read_lsf_list(const std::string& list) {
    const std::vector<std::string> words = blank_separated(list);
    std::vector<HostEntry> hosts;
    for (std::size_t at = 0; at < words.size(); at += 2) {
        if (at + 1 == words.size() || !add_slots(hosts, words[at], words[at + 1]))
            throw UsageError(fmt::format("{} is not HOST SLOTS ..., at {}", lsf_list, utils::quote(words[at])));
    }
    return hosts;
}

int count_in(const utils::Environment& environment, const char* variable) {
    return utils::parse_whole<int>(utils::value_of(environment, variable)).value_or(1);
}

// A job that is started by one of several tasks of srun stays on its own node.
bool is_slurm_task(const utils::Environment& environment) { return count_in(environment, "SLURM_STEP_NUM_TASKS") > 1; }

bool is_a_rank(const utils::Environment& environment) {
    return base::has_pmix_server(environment) || base::launcher_without_pmix(environment);
}

// So does one that a rank starts under another batch system. Slurm can imitate their variables.
bool may_use_other_allocation(const utils::Environment& environment) {
    return !environment.contains("SLURM_JOB_NUM_NODES") && !is_a_rank(environment);
}

}  // namespace

bool is_in_slurm_allocation(const utils::Environment& environment) {
    return slurm_nodes(environment) > 1 && !is_slurm_task(environment);
}

bool is_in_other_allocation(const utils::Environment& environment) {
    return may_use_other_allocation(environment) && allocated_hosts(environment).size() > 1;
}

bool has_allocation(const utils::Environment& environment) {
    return environment.contains(lsf_list) ||
           std::ranges::any_of(node_files, [&](const auto& file) { return environment.contains(file.first); });
}

std::vector<HostEntry> allocated_hosts(const utils::Environment& environment) {
    if (const std::string list = utils::value_of(environment, lsf_list); !list.empty()) return read_lsf_list(list);
    for (const auto& [variable, has_slots] : node_files) {
        if (const std::string path = utils::value_of(environment, variable); !path.empty())
            return read_node_file(variable, path, has_slots);
    }
    return {};
}

std::int64_t allocated_slots(const utils::Environment& environment) {
    std::int64_t slots = 0;
    if (may_use_other_allocation(environment)) {
        for (const HostEntry& host : allocated_hosts(environment)) slots += host.slots;
    } else if (!is_slurm_task(environment) && !is_a_rank(environment)) {
        for (const int tasks : parse_slurm_counts(utils::value_of(environment, "SLURM_TASKS_PER_NODE"))) slots += tasks;
    }
    return slots;
}

int slurm_nodes(const utils::Environment& environment) { return count_in(environment, "SLURM_JOB_NUM_NODES"); }

std::vector<int> parse_slurm_counts(const std::string& counts) {
    std::vector<int> tasks;
    for (const std::string_view run : utils::split(counts, ',')) {
        const std::size_t mark = run.find("(x");
        const std::optional<int> each = utils::parse_whole<int>(run.substr(0, mark));
        const std::optional<std::uint16_t> nodes =
            mark == std::string_view::npos
                ? 1
                : utils::parse_whole<std::uint16_t>(run.substr(mark + 2, run.size() - mark - 3));
        if (!each || !nodes) return {};
        tasks.insert(tasks.end(), *nodes, *each);
    }
    return tasks;
}

}  // namespace tenon::tools
