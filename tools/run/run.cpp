#include "tools/run/run.hpp"

#include "base/bootstrap/bootstrap.hpp"
#include "tools/program.hpp"
#include "tools/run/exec_launcher.hpp"
#include "tools/run/hosts.hpp"
#include "tools/run/local_job.hpp"
#include "tools/run/rank_process.hpp"
#include "utils/errno_text.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fcntl.h>

#include <filesystem>

namespace tenon::tools {
namespace {

/// Opens /dev/null on each closed standard stream. Otherwise the first pipes would get the descriptors 0 to 2.
void open_closed_standard_streams() {
    for (int stream = 0; stream < 3; ++stream) {
        if (::fcntl(stream, F_GETFD) < 0 && ::open("/dev/null", O_RDWR) != stream) throw Error("cannot open /dev/null");
    }
}

/// With less, PMIx's server overflows it.
void require_stack() {
    constexpr rlim_t needed_kib = 256;
    if (utils::ulimits::stack.value() < needed_kib * 1024)
        throw UsageError("the launcher needs " + std::to_string(needed_kib) + " KiB of stack, and " +
                         utils::ulimits::stack.describe());
}

void warn_if_ranks_start_alone(const JobSettings& settings, int ranks) {
    if (ranks == 1) return;
    const params::Parameter& alone = settings.configuration->parameters().at("startup_alone");
    if (alone.value.boolean()) utils::report(alone.describe() + ", so each process is a job of one rank.");
}

}  // namespace

utils::Environment environment_of(const Program& program, utils::Environment environment) {
    if (!program.folder.empty()) environment["PWD"] = std::filesystem::canonical(program.folder);
    for (const auto& [name, value] : program.variables) environment[name] = value;
    return environment;
}

void Place::write_to(utils::Environment& environment) const {
    environment["TENON_RANK"] = std::to_string(rank);
    environment[base::job_size_variable] = std::to_string(size);
    environment["TENON_LOCAL_RANK"] = std::to_string(local_rank);
    environment["TENON_LOCAL_SIZE"] = std::to_string(local_size);
}

std::string file_of(const Program& program, const utils::Environment& environment) {
    if (!program.folder.empty() && ::access((program.folder + "/.").c_str(), X_OK) != 0) {
        const std::string why = utils::errno_text();
        throw UsageError("cannot start the job in " + utils::quote(program.folder) + ": " + why);
    }
    return find_program(program.command.front(), environment_of(program, environment), program.folder);
}

int run(const RunOptions& options) {
    require_stack();
    open_closed_standard_streams();
    const JobSettings settings(options.settings);
    if (!options.waits_for_tool) {
        for (const Program& program : options.programs) file_of(program, settings.environment);
        if (options.debugger) find_program(options.debugger->command.front(), settings.environment);
        warn_if_ranks_start_alone(settings, ranks_of(options.programs));
        if (needs_another_launcher(options, settings.environment)) exec_launcher(options, settings);
        if (!names_hosts(options)) require_nodes_for(ranks_of(options.programs), 1, options.mapping);
    }
    return run_here(options, settings);
}

}  // namespace tenon::tools
