#pragma once

#include "tools/bench/bench.hpp"
#include "tools/json_text.hpp"

#include <nlohmann/json.hpp>

#include <string>

namespace tenon::tools {

/// Prints benchmark results: table or CSV rows as they come, or one JSON object at the end. All rows must have the same
/// keys.
class ResultSheet {
public:
    using Row = Json;

    /// JSON output begins with the keys of `facts`, and a table begins with `heading`.
    ResultSheet(Format format, Row facts, const std::string& heading);

    void add(const Row& row);

    /// Prints the JSON object, or `footing` below a table.
    void finish(const std::string& footing = "") const;

private:
    Format format_;
    Row report_;
};

}  // namespace tenon::tools
