// Putting text together for messages, independent of the locale.
#pragma once

#include "utils/words.hpp"

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::utils {

std::string lower_case(std::string_view text);

std::string join(std::span<const std::string> pieces, std::string_view separator);

/// Escapes control characters, as in \x0a, so that the text stays on one line.
std::string printable(std::string_view text);

/// A user's text for a message: in single quotes, with control characters escaped, and cut if it is very long.
std::string quote(std::string_view text);

/// "512 bytes", "64 KiB", "1.5 GiB".
std::string describe_size(std::uint64_t bytes);

}  // namespace tenon::utils
