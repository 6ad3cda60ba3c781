// Reads and writes JSON text. The library's parser and serialiser are large templates, so only json_text.cpp
// instantiates them. On output, bytes that are not UTF-8, as in some names of files, become U+FFFD.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <optional>
#include <string>

namespace tenon::tools {

using Json = nlohmann::ordered_json;

/// Gives a value that `is_discarded()` unless `text` is JSON. Whatever is nested more than `deepest` levels is left
/// out.
Json parse_json(const std::string& text, std::optional<int> deepest = std::nullopt);

/// On one line, with no line break.
std::string json_line(const Json& value);

/// Indented, and with a line break at its end.
std::string json_page(const Json& value);

}  // namespace tenon::tools
