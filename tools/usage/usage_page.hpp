#pragma once

#include "tools/json_text.hpp"

#include <string>

namespace tenon::tools {

/// The report of `tenon usage` as a self-contained HTML page, with charts.
std::string usage_page(const Json& report);

}  // namespace tenon::tools
