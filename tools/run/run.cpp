#include "tools/run/run.hpp"

#include "tools/program.hpp"
#include "tools/run/hand_over.hpp"
#include "tools/run/local_job.hpp"
#include "tools/run/rank_process.hpp"
#include "utils/log.hpp"

#include <tenon/error.hpp>

#include <fcntl.h>

namespace tenon::tools {
namespace {

/// Or the first pipes would take their numbers.
void open_closed_standard_streams() {
    for (int stream = 0; stream < 3; ++stream) {
        if (::fcntl(stream, F_GETFD) < 0 && ::open("/dev/null", O_RDWR) != stream) throw Error("cannot open /dev/null");
    }
}

void warn_of_surprises(const JobSettings& settings, int ranks) {
    if (ranks == 1) return;
    const params::Parameter& alone = settings.configuration->parameters().at("startup_alone");
    if (alone.value.boolean()) utils::report(alone.describe() + ", so each process is a job of one rank.");
}

}  // namespace

int run(const RunOptions& options) {
    open_closed_standard_streams();
    const JobSettings settings(options.settings);
    if (!options.waits_for_tool) {
        const std::string program = find_program(options.command.front(), settings.environment);
        if (options.debugger) find_program(options.debugger->command.front(), settings.environment);
        warn_of_surprises(settings, options.ranks);
        if (needs_another_launcher(options, settings.environment)) hand_over(options, settings, program);
    }
    return run_here(options, settings);
}

}  // namespace tenon::tools
