#include "mca_params/range.hpp"

#include "mca_params/values.hpp"
#include "utils/text.hpp"

#include <stdexcept>

namespace tenon::params {

Range parse_range(std::string_view comparison, std::string_view value, bool is_size) {
    const auto number = [is_size](std::string_view text) {
        const std::optional<std::int64_t> parsed = is_size ? parse_size(text) : parse_integer(text);
        if (parsed.value_or(-1) >= 0) return static_cast<std::uint64_t>(*parsed);
        throw std::invalid_argument(utils::quote(text) + (is_size ? " is not a size, such as 4K" : " is not a count"));
    };
    if (comparison == "<") return {.most = std::max<std::uint64_t>(number(value), 1) - 1};
    if (comparison == "<=") return {.most = number(value)};
    if (comparison == ">") return {.least = number(value) + 1};
    if (comparison == ">=") return {.least = number(value)};
    if (comparison != "=" && comparison != "==")
        throw std::invalid_argument(utils::quote(comparison) + " is not one of <, <=, =, >= and >");
    const std::size_t dots = value.find("..");
    if (dots == std::string_view::npos) return {number(value), number(value)};
    return {number(value.substr(0, dots)), number(value.substr(dots + 2))};
}

}  // namespace tenon::params
