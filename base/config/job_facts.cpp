#include "base/config/job_facts.hpp"

#include "utils/text.hpp"
#include "utils/utf8.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <vector>

namespace tenon::base {
namespace {

constexpr std::size_t most_hosts_recorded = 32;

std::string without_folder(const std::string& path) { return path.substr(path.rfind('/') + 1); }

bool is_python(const std::string& name) {
    return name.starts_with("python") && name.find_first_not_of("0123456789.", 6) == std::string::npos;
}

}  // namespace

std::string partition_in(const utils::Environment& environment) {
    for (const char* variable : {"SLURM_JOB_PARTITION", "PBS_QUEUE", "LSB_QUEUE"}) {
        if (environment.contains(variable)) return environment.at(variable);
    }
    return {};
}

std::string program_of(std::span<const std::string> command) {
    std::string name = command.empty() ? "" : without_folder(command.front());
    for (std::size_t index = 1; is_python(name) && index < command.size(); ++index) {
        const std::string& word = command[index];
        if (word == "-" || word.starts_with("-c")) break;
        if (word == "-W" || word == "-X") ++index;
        // `python -m mpi4py script.py` runs the script.
        if (!word.starts_with('-') && word != "mpi4py") return without_folder(word);
    }
    return name;
}

std::string own_program_name() {
    if (!is_python(program_invocation_short_name)) return program_invocation_short_name;
    std::vector<std::string> command;
    std::ifstream words("/proc/self/cmdline");
    for (std::string word; std::getline(words, word, '\0');) command.push_back(word);
    return program_of(command);
}

std::string json_of(const params::JobFacts& job) {
    std::vector<std::string> members;
    const auto add = [&](const char* key, const auto& value) {
        members.push_back(fmt::format(R"("{}":{})", key, value));
    };
    if (job.program) add("program", utils::json_string(*job.program));
    if (job.partition) add("partition", utils::json_string(*job.partition));
    if (job.ranks) add("ranks", *job.ranks);
    if (job.nodes) add("nodes", *job.nodes);
    if (job.transport) add("transport", utils::json_string(*job.transport));
    if (job.is_mpi) add("mpi", *job.is_mpi);
    if (!job.hosts.empty() && job.hosts.size() <= most_hosts_recorded) {
        std::vector<std::string> hosts;
        std::ranges::transform(job.hosts, std::back_inserter(hosts), utils::json_string);
        add("hosts", '[' + utils::join(hosts, ",") + ']');
    }
    return '{' + utils::join(members, ",") + '}';
}

}  // namespace tenon::base
