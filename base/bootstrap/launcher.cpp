#include "base/bootstrap/launcher.hpp"

#include "mca_params/values.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace tenon::base {
namespace {

// Runs before main, so a setvbuf call of the program's overrides this one.
[[gnu::constructor]] void write_lines_to_launcher() {
    const char* const pipe = std::getenv(output_pipe_variable);
    struct stat output{};
    if (pipe != nullptr && ::fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode) &&
        std::to_string(output.st_ino) == pipe)
        std::setvbuf(stdout, nullptr, _IOLBF, 0);
}

}  // namespace

bool has_pmix_server(const utils::Environment& environment) {
    return environment.contains("PMIX_NAMESPACE") && environment.contains("PMIX_RANK");
}

std::optional<std::string> launcher_without_pmix(const utils::Environment& environment) {
    static constexpr std::array<std::pair<const char*, const char*>, 3> launchers = {{
        {"SLURM_STEP_NUM_TASKS", "Use `srun --mpi=pmix`"},
        {"PMI_SIZE", "Use `tenon run`, Open MPI's `mpirun`, `prterun` or `srun --mpi=pmix`"},
        {"OMPI_COMM_WORLD_SIZE", "Use `tenon run`, or the `mpirun` of Open MPI 4 or later"},
    }};
    for (const auto& [variable, fix] : launchers) {
        const std::int64_t size = params::parse_integer(utils::value_of(environment, variable)).value_or(1);
        if (size <= 1) continue;
        return fmt::format(
            "the launcher started {} processes ({}) without PMIx, so each would run as a job of one "
            "rank. {}, or set startup_alone = true if that is what you want",
            size, variable, fix);
    }
    return std::nullopt;
}

}  // namespace tenon::base
