// Makes text that users wrote safe to show. Whatever bytes it holds, it stays text.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tenon::tools {

/// Escapes control characters, as in \x0a, and those that reorder or break a line, as in \u202e. A byte that is not
/// valid UTF-8 becomes U+FFFD.
std::string in_terminal(std::string_view raw);

/// The same, for an element's content or a quoted attribute.
std::string in_html(std::string_view raw);

/// The same, as a cell of CSV. An apostrophe goes before what a spreadsheet would take for a formula.
std::string in_csv(std::string_view raw);

/// The number of characters in UTF-8 text.
std::size_t count_characters(std::string_view text);

/// Cuts UTF-8 text to at most `most` characters, of which the last three are then dots.
std::string shortened(std::string_view text, std::size_t most);

}  // namespace tenon::tools
