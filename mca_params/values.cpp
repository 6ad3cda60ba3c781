#include "mca_params/values.hpp"

#include "utils/text.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

namespace tenon::params {
namespace {

std::string_view without_plus(std::string_view text) {
    return text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
}

struct Quantity {
    std::string_view number;
    std::string unit;  // in lower case
};

Quantity split_quantity(std::string_view text) {
    text = without_plus(utils::trim(text));
    const std::size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
    return {text.substr(0, end), utils::lower_case(utils::trim(text.substr(end)))};
}

/// A decimal number times `unit`, in integers, so that 0.1s is exact and a large size keeps every digit.
std::optional<std::int64_t> scale(std::string_view number, std::uint64_t unit) {
    const std::size_t point = std::min(number.find('.'), number.size());
    const std::string_view fraction = number.substr(std::min(point + 1, number.size()));
    if ((point == 0 && fraction.empty()) || fraction.find('.') != std::string_view::npos) return std::nullopt;
    const std::optional<std::uint64_t> whole =
        point == 0 ? 0 : utils::parse_whole<std::uint64_t>(number.substr(0, point));

    std::uint64_t part = 0;
    for (std::size_t digit = fraction.size(); digit-- > 0;) {
        part = (part + static_cast<std::uint64_t>(fraction[digit] - '0') * unit) / 10;
    }
    constexpr auto largest = static_cast<std::uint64_t>(std::numeric_limits<std::int64_t>::max());
    if (!whole || *whole > (largest - part) / unit) return std::nullopt;
    const std::uint64_t total = *whole * unit + part;
    const bool has_fraction = fraction.find_first_not_of('0') != std::string_view::npos;
    if (has_fraction && (total == 0 || unit == 1)) return std::nullopt;
    return static_cast<std::int64_t>(total);
}

}  // namespace

std::optional<bool> parse_boolean(std::string_view text) {
    static constexpr std::array<std::string_view, 7> yes = {"1", "true", "yes", "on", "enabled", "t", "y"};
    static constexpr std::array<std::string_view, 7> no = {"0", "false", "no", "off", "disabled", "f", "n"};
    const std::string word = utils::lower_case(utils::trim(text));
    if (std::ranges::find(yes, word) != yes.end()) return true;
    if (std::ranges::find(no, word) != no.end()) return false;
    return std::nullopt;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
    text = without_plus(utils::trim(text));
    if (!text.starts_with("0x") && !text.starts_with("0X")) return utils::parse_whole<std::int64_t>(text);
    text.remove_prefix(2);
    return text.starts_with('-') ? std::nullopt : utils::parse_whole<std::int64_t>(text, 16);
}

std::optional<double> parse_real(std::string_view text) {
    const std::optional<double> number = utils::parse_whole<double>(without_plus(utils::trim(text)));
    return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<std::int64_t> parse_size(std::string_view text) {
    const auto [number, unit] = split_quantity(text);
    if (unit.empty() || unit == "b") return scale(number, 1);
    const std::size_t power = std::string_view("kmgtp").find(unit.front());
    const std::string_view suffix = std::string_view(unit).substr(1);
    if (power == std::string_view::npos || !(suffix.empty() || suffix == "b" || suffix == "ib")) return std::nullopt;
    return scale(number, std::uint64_t{1} << (10 * (power + 1)));
}

std::optional<std::chrono::nanoseconds> parse_duration(std::string_view text) {
    constexpr std::uint64_t second = 1'000'000'000;
    static constexpr std::array<std::pair<std::string_view, std::uint64_t>, 9> units = {{{"ns", 1},
                                                                                         {"us", 1'000},
                                                                                         {"ms", 1'000'000},
                                                                                         {"", second},
                                                                                         {"s", second},
                                                                                         {"m", 60 * second},
                                                                                         {"min", 60 * second},
                                                                                         {"h", 3600 * second},
                                                                                         {"d", 86'400 * second}}};
    const Quantity quantity = split_quantity(text);
    for (const auto& [unit, length] : units) {
        if (unit != quantity.unit) continue;
        if (const auto count = scale(quantity.number, length)) return std::chrono::nanoseconds(*count);
    }
    return std::nullopt;
}

std::string format_duration(std::chrono::nanoseconds duration) {
    std::int64_t count = duration.count();
    for (const char* unit : {"ns", "us", "ms"}) {
        if (count % 1000 != 0) return std::to_string(count) + unit;
        count /= 1000;
    }
    return std::to_string(count) + "s";
}

std::optional<std::string> expand_home(std::string_view path, std::string_view home) {
    if (path != "~" && !path.starts_with("~/")) return std::string(path);
    if (home.empty()) return std::nullopt;
    return std::string(home).append(path.substr(1));
}

}  // namespace tenon::params
