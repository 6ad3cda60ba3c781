// From text to typed values. Each parser takes the whole text or nothing, and ignores the locale.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tenon::params {

std::optional<bool> parse_boolean(std::string_view text);

/// Decimal, or hexadecimal behind 0x.
std::optional<std::int64_t> parse_integer(std::string_view text);

/// Finite.
std::optional<double> parse_real(std::string_view text);

/// Units are powers of 1024. A fraction of a unit rounds down to a whole byte, but never to 0.
std::optional<std::int64_t> parse_size(std::string_view text);

std::optional<std::chrono::nanoseconds> parse_duration(std::string_view text);

/// In the largest of s, ms, us and ns that is exact.
std::string format_duration(std::chrono::nanoseconds duration);

/// Replaces the ~ of "~" or "~/...". Fails if there is one and `home` is empty.
std::optional<std::string> expand_home(std::string_view path, std::string_view home);

}  // namespace tenon::params
