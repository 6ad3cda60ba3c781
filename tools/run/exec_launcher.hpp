// `tenon run` has no daemons. It delegates a job on several machines to the cluster's own launcher:
//
//   tenon run  --exec-->  srun, prterun or mpirun  --starts-->  tenon become-rank  --exec-->  the program
#pragma once

#include "tools/run/run.hpp"

#include <string>
#include <string_view>

namespace tenon::tools {

/// Whether the job is for several machines: it names hosts, or is inside an allocation of several nodes.
bool needs_another_launcher(const RunOptions& options, const utils::Environment& environment);

/// Replaces this process with srun, prterun or Open MPI's mpirun. Throws UsageError if none is available.
[[noreturn]] void exec_launcher(const RunOptions& options, const JobSettings& settings);

/// The hidden subcommand that those launchers start for each rank. They would parse options among a program's
/// arguments, and pass the arguments through a shell. So the commands travel in environment variables, and this
/// subcommand executes the one for its rank.
inline constexpr std::string_view become_rank_command = "become-rank";
[[noreturn]] void exec_rank_program();

}  // namespace tenon::tools
