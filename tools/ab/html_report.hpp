#pragma once

#include "tools/ab/findings.hpp"

#include <string>

namespace tenon::tools {

/// One page that loads nothing else, and has no script.
std::string html_report(const Findings& findings);

}  // namespace tenon::tools
