// Decodes UTF-8, and writes text as valid JSON whatever bytes it holds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tenon::utils {

struct Character {
    std::uint32_t code;  ///< the code point
    std::size_t length;  ///< in bytes
};

/// Decodes the first character. Returns nothing unless `text` begins with well-formed UTF-8.
std::optional<Character> first_character(std::string_view text);

/// Returns `text` as a JSON string, with its double quotes. A byte that is not valid UTF-8 becomes U+FFFD.
std::string json_string(std::string_view text);

}  // namespace tenon::utils
