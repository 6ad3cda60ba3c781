#include "mca_params/name_pattern.hpp"

#include "utils/text.hpp"
#include "utils/utf8.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <stdexcept>

namespace tenon::params {
namespace {

constexpr std::size_t longest_pattern = 1024;
constexpr std::size_t most_digits = 19;

std::size_t character_length(std::string_view text) {
    const std::optional<utils::Character> first = utils::first_character(text);
    return first ? first->length : 1;
}

/// Control characters, and those that `decode_text` removes or replaces.
bool is_lost_in_files(std::uint32_t code) {
    return code < 0x20 || (code >= 0x7f && code <= 0xa0) || (code >= 0x2000 && code <= 0x206f) || code == 0xfeff ||
           code == 0xfffd;
}

}  // namespace

NamePattern::NamePattern(std::string_view text) {
    if (text.size() > longest_pattern)
        throw std::invalid_argument(fmt::format("a name has at most {} bytes", longest_pattern));
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text[at] == '*') {
            tokens_.push_back({Token::Kind::any_text});
        } else if (text[at] == '?') {
            tokens_.push_back({Token::Kind::any_character});
        } else if (text[at] == '[') {
            const std::size_t end = text.find(']', at);
            if (end == std::string_view::npos) throw std::invalid_argument("a [ is never closed");
            tokens_.push_back({Token::Kind::number, 0, parse_ranges(text.substr(at + 1, end - at - 1))});
            at = end;
        } else {
            if (text[at] == '\\' && at + 1 < text.size()) ++at;
            tokens_.push_back({Token::Kind::letter, text[at]});
        }
    }
}

std::vector<NamePattern::Range> NamePattern::parse_ranges(std::string_view text) {
    std::vector<Range> ranges;
    for (const std::string& piece : utils::split(text, ',')) {
        const std::size_t dash = piece.find('-');
        const std::string first = piece.substr(0, dash);
        const auto least = utils::parse_whole<std::uint64_t>(first);
        const auto most = dash == std::string::npos ? least : utils::parse_whole<std::uint64_t>(piece.substr(dash + 1));
        if (!least || !most || *most < *least || first.size() > most_digits) {
            ranges.clear();
            break;
        }
        ranges.push_back({*least, *most, first.size()});
    }
    if (ranges.empty())
        throw std::invalid_argument(utils::quote(text) + " is not a list of numbers, as in node[01-16,20]");
    return ranges;
}

bool NamePattern::takes(const Token& token, std::string_view text) {
    switch (token.kind) {
        case Token::Kind::letter: return text == std::string_view(&token.letter, 1);
        case Token::Kind::any_character: return !text.empty() && text.size() == character_length(text);
        case Token::Kind::any_text: return true;
        default: break;
    }
    const std::optional<std::uint64_t> number = utils::parse_whole<std::uint64_t>(text);
    return number && std::ranges::any_of(token.ranges, [&](const Range& range) {
               return range.least <= *number && *number <= range.most &&
                      text.size() == std::max(range.width, std::to_string(*number).size());
           });
}

// Follows all ways of matching at once, so that many stars cost no more than one.
bool NamePattern::matches(std::string_view name) const {
    std::vector<std::size_t> ends = {0};  // of the prefixes that the tokens so far match, in ascending order
    for (const Token& token : tokens_) {
        std::vector<std::size_t> next;
        if (token.kind == Token::Kind::any_text) ends.resize(1);
        for (const std::size_t start : ends) {
            const std::size_t last =
                token.kind == Token::Kind::any_text ? name.size() : std::min(name.size(), start + most_digits);
            for (std::size_t end = start; end <= last; ++end) {
                if (takes(token, name.substr(start, end - start))) next.push_back(end);
            }
        }
        if (next.empty()) return false;
        std::ranges::sort(next);
        next.erase(std::ranges::unique(next).begin(), next.end());
        ends = std::move(next);
    }
    return ends.back() == name.size();
}

std::string NamePattern::example() const {
    std::string name;
    for (const Token& token : tokens_) {
        if (token.kind == Token::Kind::number) {
            name += fmt::format("{:0{}}", token.ranges.front().least, token.ranges.front().width);
        } else {
            name += token.kind == Token::Kind::letter ? token.letter : 'x';
        }
    }
    return name;
}

std::string NamePattern::escape(std::string_view name) {
    constexpr std::string_view special = " \\*?[],\"'#<>=!";
    std::string pattern;
    for (; !name.empty(); name.remove_prefix(character_length(name))) {
        if (pattern.size() + 8 > longest_pattern) return pattern + '*';
        const std::optional<utils::Character> first = utils::first_character(name);
        if (!first || is_lost_in_files(first->code)) {
            pattern += '?';
            continue;
        }
        if (special.find(name.front()) != std::string_view::npos) pattern += '\\';
        pattern += name.substr(0, first->length);
    }
    return pattern;
}

}  // namespace tenon::params
