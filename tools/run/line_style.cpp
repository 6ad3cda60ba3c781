#include "tools/run/line_style.hpp"

#include "utils/utf8.hpp"

#include <fmt/chrono.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace tenon::tools {
namespace {

const char* name_of(Channel channel) {
    return std::array{"stdout", "stderr", "diagnostic"}.at(static_cast<std::size_t>(channel));
}

std::string timestamp_of(std::chrono::system_clock::time_point time) {
    const auto milliseconds = std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count();
    return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(static_cast<std::time_t>(milliseconds / 1000)),
                       milliseconds % 1000);
}

/// Returns the length of the first UTF-8 character, or 0 if it is invalid or cannot appear literally in XML 1.0.
std::size_t character_length(std::string_view text) {
    const auto [code, length] = utils::first_character(text).value_or(utils::Character{0, 0});
    return (code >= ' ' || code == '\t' || code == '\n') && code != 0xfffe && code != 0xffff ? length : 0;
}

std::string_view entity_for(char letter) {
    switch (letter) {
        case '&': return "&amp;";
        case '<': return "&lt;";
        case '>': return "&gt;";
        case '\r': return "&#13;";
        default: return {};
    }
}

std::string as_element(std::string_view line, Origin origin, const std::string& time) {
    const bool is_whole = line.ends_with('\n');
    return fmt::format("<{0}{1}{2}{3}>{4}</{0}>\n", name_of(origin.channel),
                       origin.rank < 0 ? "" : fmt::format(" rank=\"{}\"", origin.rank),
                       time.empty() ? "" : " time=\"" + time + '"', is_whole ? "" : " unfinished=\"true\"",
                       as_xml_text(line.substr(0, line.size() - (is_whole ? 1 : 0))));
}

}  // namespace

std::string LineStyle::format(std::string_view text, Origin origin, bool continues,
                              std::chrono::system_clock::time_point time) const {
    const std::string stamp = timestamps ? timestamp_of(time) : "";
    std::string prefix = timestamps ? stamp + ' ' : "";
    if (tags && origin.rank >= 0) prefix += fmt::format("[{}]<{}>: ", origin.rank, name_of(origin.channel));

    std::string formatted;
    for (; !text.empty(); continues = false) {
        const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size()) + 1);
        if (xml) {
            formatted += as_element(line, origin, stamp);
        } else {
            formatted.append(continues ? "" : prefix).append(line);
        }
        text.remove_prefix(line.size());
    }
    return formatted;
}

std::string as_xml_text(std::string_view text) {
    std::string escaped;
    while (!text.empty()) {
        const std::size_t length = character_length(text);
        if (const std::string_view entity = entity_for(text.front()); !entity.empty()) {
            escaped += entity;
        } else if (length == 0) {
            escaped += fmt::format("<byte value=\"{}\"/>", static_cast<unsigned char>(text.front()));
        } else {
            escaped += text.substr(0, length);
        }
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return escaped;
}

std::string xml_closing(int status, std::string_view message) {
    return fmt::format("<exit status=\"{}\">{}</exit>\n</job>\n", status, as_xml_text(message));
}

}  // namespace tenon::tools
