#include "utils/utf8.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>

namespace tenon::utils {

std::optional<Character> first_character(std::string_view text) {
    if (text.empty()) return std::nullopt;
    const auto first = static_cast<unsigned char>(text.front());
    if (first < 0x80) return Character{first, 1};
    const auto length = static_cast<std::size_t>(std::countl_one(first));
    if (length < 2 || length > 4 || length > text.size()) return std::nullopt;
    std::uint32_t code = first & (0x7fU >> length);
    for (const char next : text.substr(1, length - 1)) {
        if ((next & 0xc0) != 0x80) return std::nullopt;
        code = code << 6 | (static_cast<unsigned char>(next) & 0x3fU);
    }
    const bool is_shortest = code >= std::array{0x80U, 0x800U, 0x10000U}.at(length - 2);
    const bool exists = code < 0xd800 || (code >= 0xe000 && code <= 0x10ffff);
    return is_shortest && exists ? std::optional(Character{code, length}) : std::nullopt;
}

std::string json_string(std::string_view text) {
    std::string escaped = "\"";
    while (!text.empty()) {
        const std::optional<Character> first = first_character(text);
        const bool is_plain = first && first->code >= ' ' && first->code != '"' && first->code != '\\';
        escaped += is_plain ? std::string(text.substr(0, first->length))
                            : fmt::format("\\u{:04x}", first ? first->code : 0xfffd);
        text.remove_prefix(first ? first->length : 1);
    }
    return escaped + '"';
}

}  // namespace tenon::utils
