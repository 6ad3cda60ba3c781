// Small operations on text, independent of the locale.
#pragma once

#include "utils/words.hpp"

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::utils {

std::string lower_case(std::string_view text);

std::string join(std::span<const std::string> pieces, std::string_view separator);

/// With control characters as \x0a, so that it stays on its line.
std::string printable(std::string_view text);

/// A user's text for a message: in single quotes, with control characters escaped, and cut if it is very long.
std::string quote(std::string_view text);

struct Character {
    std::uint32_t code;
    std::size_t length;
};

/// Nothing unless `text` begins with well-formed UTF-8.
std::optional<Character> first_character(std::string_view text);

/// In double quotes. A byte that is no UTF-8 becomes U+FFFD.
std::string json_string(std::string_view text);

/// "512 bytes", "64 KiB", "1.5 GiB".
std::string describe_size(std::uint64_t bytes);

/// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string> nearest(std::string_view word, std::span<const std::string> candidates);

/// " Did you mean 'nearest'?", or nothing.
std::string suggestion(std::string_view word, std::span<const std::string> candidates);

}  // namespace tenon::utils
