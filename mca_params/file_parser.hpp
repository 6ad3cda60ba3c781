// The one parser of parameter files. docs/parameters.md lists the forms that it reads.
#pragma once

#include "mca_params/setting.hpp"

#include <string_view>

namespace tenon::params {

inline constexpr std::string_view variable_prefix = "TENON_MCA_";

/// A line that has none of the forms becomes a problem. A quote or comment that is never closed throws SettingError,
/// because it hides what was meant.
Settings parse_file(std::string_view bytes, Source source, std::string_view file);

}  // namespace tenon::params
