#pragma once

#include "tools/ab/findings.hpp"

#include <span>

#include <string>

namespace tenon::tools {

/// Returns the report as a self-contained HTML page, with no scripts and no external resources.
std::string html_report(std::span<const Findings> groups);

}  // namespace tenon::tools
