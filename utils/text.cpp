#include "utils/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

namespace tenon::utils {
namespace {

// Optimal string alignment: Levenshtein's distance, in which swapping two neighbours also counts as one edit.
std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> older(b.size() + 1);
    std::vector<std::size_t> previous(b.size() + 1);
    std::vector<std::size_t> current(b.size() + 1);
    std::iota(current.begin(), current.end(), std::size_t{0});
    for (std::size_t i = 1; i <= a.size(); ++i) {
        older.swap(previous);
        previous.swap(current);
        current[0] = i;
        for (std::size_t j = 1; j <= b.size(); ++j) {
            const std::size_t replaced = previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
            current[j] = std::min({previous[j] + 1, current[j - 1] + 1, replaced});
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
                current[j] = std::min(current[j], older[j - 2] + 1);
            }
        }
    }
    return current.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower) {
        if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    }
    return lower;
}

std::string join(std::span<const std::string> pieces, std::string_view separator) {
    std::string joined;
    for (const std::string& piece : pieces) {
        if (&piece != pieces.data()) joined += separator;
        joined += piece;
    }
    return joined;
}

std::string printable(std::string_view text) {
    std::string shown;
    for (const char letter : text) {
        const auto code = static_cast<unsigned char>(letter);
        if (code < ' ' || code == 0x7f) {
            shown += fmt::format("\\x{:02x}", code);
        } else {
            shown += letter;
        }
    }
    return shown;
}

std::string quote(std::string_view text) {
    constexpr std::size_t longest = 300;
    return '\'' + printable(text.substr(0, longest)) + (text.size() > longest ? "...'" : "'");
}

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

std::string describe_size(std::uint64_t bytes) {
    if (bytes < 1024) return fmt::format("{} bytes", bytes);
    constexpr std::array units = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = static_cast<double>(bytes) / 1024;
    std::size_t unit = 0;
    for (; amount >= 1024; ++unit) amount /= 1024;
    return fmt::format("{:.4g} {}", amount, units.at(unit));
}

std::optional<std::string> nearest(std::string_view word, std::span<const std::string> candidates) {
    const std::string lower = lower_case(word);
    std::optional<std::string> best;
    std::size_t to_beat = std::clamp<std::size_t>(word.size() / 3, 1, 4) + 1;
    for (const std::string& candidate : candidates) {
        if (std::max(word.size(), candidate.size()) - std::min(word.size(), candidate.size()) >= to_beat) continue;
        if (const std::size_t distance = edit_distance(lower, candidate); distance < to_beat) {
            to_beat = distance;
            best = candidate;
        }
    }
    return best;
}

std::string suggestion(std::string_view word, std::span<const std::string> candidates) {
    const std::optional<std::string> match = nearest(word, candidates);
    return match ? fmt::format(" Did you mean '{}'?", *match) : "";
}

}  // namespace tenon::utils
