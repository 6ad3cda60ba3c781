#include "tools/report/escape.hpp"

#include "utils/utf8.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tenon::tools {
namespace {

bool is_control(std::uint32_t code) { return code < ' ' || (code >= 0x7f && code < 0xa0); }

// Unicode's marks, embeddings, overrides and isolates of direction, and its separators of lines and paragraphs.
bool changes_layout(std::uint32_t code) {
    return code == 0x61c || code == 0x200e || code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

bool begins_character(char byte) { return (byte & 0xc0) != 0x80; }

}  // namespace

std::string in_terminal(std::string_view raw) {
    std::string shown;
    while (!raw.empty()) {
        const std::optional<utils::Character> first = utils::first_character(raw);
        if (!first) {
            shown += "\ufffd";
        } else if (is_control(first->code)) {
            shown += fmt::format("\\x{:02x}", first->code);
        } else if (changes_layout(first->code)) {
            shown += fmt::format("\\u{:04x}", first->code);
        } else {
            shown += raw.substr(0, first->length);
        }
        raw.remove_prefix(first ? first->length : 1);
    }
    return shown;
}

std::string in_html(std::string_view raw) {
    std::string safe;
    for (const char byte : in_terminal(raw)) {
        const bool is_markup = std::string_view("<>&\"'").find(byte) != std::string_view::npos;
        safe += is_markup ? fmt::format("&#{};", static_cast<int>(byte)) : std::string(1, byte);
    }
    return safe;
}

// In some locales a spreadsheet splits cells at semicolons, even inside quotes that began after a comma.
std::string in_csv(std::string_view raw) {
    std::string cell;
    bool may_begin_cell = true;
    for (const char byte : in_terminal(raw)) {
        if (may_begin_cell && std::string_view("=+-@").find(byte) != std::string_view::npos) cell += '\'';
        may_begin_cell = byte == ';' || (may_begin_cell && (byte == ' ' || byte == '"'));
        cell.append(byte == '"' ? 2 : 1, byte);
    }
    return cell.find_first_of("\",;") == std::string::npos ? cell : '"' + cell + '"';
}

std::size_t count_characters(std::string_view text) {
    return static_cast<std::size_t>(std::ranges::count_if(text, begins_character));
}

std::string shortened(std::string_view text, std::size_t most) {
    if (text.size() <= most || count_characters(text) <= most) return std::string(text);
    std::size_t end = 0;
    for (std::size_t kept = 0; !begins_character(text[end]) || ++kept + 3 <= most;) ++end;
    return std::string(text.substr(0, end)) + "...";
}

}  // namespace tenon::tools
