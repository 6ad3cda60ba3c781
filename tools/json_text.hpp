// Reads and writes JSON text. The library's parser and serialiser are large templates, so only json_text.cpp
// instantiates them. On output, bytes that are not UTF-8, as in some names of files, become U+FFFD.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <optional>
#include <string>

namespace tenon::tools {

using Json = nlohmann::ordered_json;

/// Returns a value that `is_discarded()` if `text` is not JSON. Anything nested more than `deepest` levels is left out.
Json parse_json(const std::string& text, std::optional<int> deepest = std::nullopt);

/// Serialises `value` on one line, with no line break at the end.
std::string json_line(const Json& value);

/// Serialises `value` with indentation, and with a line break at the end.
std::string json_page(const Json& value);

}  // namespace tenon::tools
