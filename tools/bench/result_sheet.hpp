#pragma once

#include "tools/bench/bench.hpp"
#include "tools/json_text.hpp"

#include <nlohmann/json.hpp>

#include <string>

namespace tenon::tools {

/// Prints rows as they come, or as one JSON object at the end. All rows have the keys of the first.
class ResultSheet {
public:
    using Row = Json;

    /// `facts` go before the rows in JSON, and `heading` in a table.
    ResultSheet(Format format, Row facts, const std::string& heading);

    void add(const Row& row);

    /// `footing` ends a table.
    void finish(const std::string& footing = "") const;

private:
    Format format_;
    Row report_;
};

}  // namespace tenon::tools
