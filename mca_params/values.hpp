// Parsers from text to typed values. Each fails unless the whole text is valid, and ignores the locale.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace tenon::params {

/// The marks that open and close a quoted value, with the curly ones that word processors and web pages substitute.
inline constexpr std::array<std::pair<std::string_view, std::string_view>, 4> quote_pairs = {
    {{"\"", "\""}, {"'", "'"}, {"\u201C", "\u201D"}, {"\u2018", "\u2019"}}};

std::optional<bool> parse_boolean(std::string_view text);

/// Accepts decimal, or hexadecimal with the prefix 0x.
std::optional<std::int64_t> parse_integer(std::string_view text);

/// Refuses infinities and NaN.
std::optional<double> parse_real(std::string_view text);

/// Units are powers of 1024. A fraction of a unit rounds down to a whole byte, and is refused if that gives 0.
std::optional<std::int64_t> parse_size(std::string_view text);

std::optional<std::chrono::nanoseconds> parse_duration(std::string_view text);

/// Uses the largest of the units s, ms, us and ns that gives a whole number.
std::string format_duration(std::chrono::nanoseconds duration);

/// Replaces the ~ of "~" or "~/...". Fails if there is one and `home` is empty.
std::optional<std::string> expand_home(std::string_view path, std::string_view home);

}  // namespace tenon::params
