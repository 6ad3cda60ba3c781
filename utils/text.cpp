#include "utils/text.hpp"

#include <fmt/core.h>

#include <array>

namespace tenon::utils {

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

std::string describe_size(std::uint64_t bytes) {
    if (bytes < 1024) return fmt::format("{} bytes", bytes);
    constexpr std::array units = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = static_cast<double>(bytes) / 1024;
    std::size_t unit = 0;
    for (; amount >= 1024; ++unit) amount /= 1024;
    return fmt::format("{:.4g} {}", amount, units.at(unit));
}

}  // namespace tenon::utils
