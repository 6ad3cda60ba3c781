// The one parser of parameter files. docs/parameters.md lists the forms that it reads.
#pragma once

#include "mca_params/setting.hpp"

#include <string>
#include <string_view>

namespace tenon::params {

inline constexpr std::string_view variable_prefix = "TENON_MCA_";

/// Empty if a section can hold that parameter.
std::string why_not_in_section(std::string_view name, bool tests_transport);

/// A line that cannot be parsed is reported in Settings::problems. A quote or comment that is never closed throws
/// SettingError, because the settings after it cannot be told from its text.
Settings parse_file(std::string_view bytes, Source source, std::string_view file);

}  // namespace tenon::params
