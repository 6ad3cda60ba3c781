// Jobs on several machines are started by what the cluster has already.
#pragma once

#include "tools/run/run.hpp"

#include <string>
#include <string_view>

namespace tenon::tools {

/// Whether the job is for several machines: it names hosts, or is inside an allocation of several nodes.
bool needs_another_launcher(const RunOptions& options, const utils::Environment& environment);

/// This process becomes srun, prterun or Open MPI's mpirun. Throws UsageError if there is none.
[[noreturn]] void hand_over(const RunOptions& options, const JobSettings& settings);

/// Those launchers read options among a program's arguments, and give them to a shell. So the commands travel
/// in variables, and they start this subcommand, which becomes the program of its rank.
inline constexpr std::string_view become_rank_command = "become-rank";
[[noreturn]] void become_handed_over_rank();

}  // namespace tenon::tools
