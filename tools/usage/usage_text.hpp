// The report of `tenon usage` as text.
#pragma once

#include "tools/json_text.hpp"

#include <string>

namespace tenon::tools {

/// Tables for a terminal, with the heaviest rows of each section.
std::string usage_tables(const Json& report);

/// One table with all rows. Its first column names the section, and a row leaves the other sections' columns empty.
std::string usage_csv(const Json& report);

}  // namespace tenon::tools
