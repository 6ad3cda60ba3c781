// What the environment says of the launcher.
#pragma once

#include "utils/environment.hpp"

#include <optional>
#include <string>

namespace tenon::base {

bool has_pmix_server(const utils::Environment& environment);

/// What to tell the user, if a launcher without PMIx has started several processes that would each run alone.
std::optional<std::string> launcher_without_pmix(const utils::Environment& environment);

}  // namespace tenon::base
