// Suggests the name that a user has probably mistyped.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tenon::utils {

/// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string> nearest(std::string_view word, std::span<const std::string> candidates);

/// Returns " Did you mean 'NAME'?" for the nearest candidate, or an empty string if none is close.
std::string suggestion(std::string_view word, std::span<const std::string> candidates);

}  // namespace tenon::utils
