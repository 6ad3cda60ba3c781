// What the environment says of the launcher.
#pragma once

#include "utils/environment.hpp"

#include <optional>
#include <string>

namespace tenon::base {

/// `tenon run` sets it to the inode of the pipe that is a rank's standard output. While that pipe is its standard
/// output, a program that is linked to Tenon writes there line by line, so that a crash loses none of its lines.
inline constexpr const char* output_pipe_variable = "TENON_OUTPUT_PIPE";

bool has_pmix_server(const utils::Environment& environment);

/// What to tell the user, if a launcher without PMIx has started several processes that would each run alone.
std::optional<std::string> launcher_without_pmix(const utils::Environment& environment);

}  // namespace tenon::base
