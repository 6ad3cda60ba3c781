// What the environment variables reveal about the launcher that started this process.
#pragma once

#include "utils/environment.hpp"

#include <optional>
#include <string>

namespace tenon::base {

/// `tenon run` sets this variable to the inode of the pipe that it gives a rank as standard output. If standard output
/// is still that pipe, a program linked to Tenon makes it line-buffered, so that a crash loses no complete line.
inline constexpr const char* output_pipe_variable = "TENON_OUTPUT_PIPE";

bool has_pmix_server(const utils::Environment& environment);

/// Returns an error message if a launcher without PMIx has started several processes, each of which would run as a job
/// of one rank.
std::optional<std::string> launcher_without_pmix(const utils::Environment& environment);

}  // namespace tenon::base
