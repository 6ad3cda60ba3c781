#include "framework/filter.hpp"

#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace tenon::framework {
namespace {

constexpr std::size_t most_names = 256;

bool has_name(const std::vector<std::string>& names, std::string_view name) {
    return std::ranges::find(names, name) != names.end();
}

Filter parse_list(const params::Parameter& parameter) try {
    return Filter(parameter.value.text);
} catch (const std::invalid_argument& error) {
    throw SettingError(fmt::format("bad value {} for {} ({}): {}", utils::quote(parameter.value.text),
                                   parameter.declaration.name, parameter.origin.where, error.what()));
}

}  // namespace

Filter::Filter(std::string_view list) {
    for (const std::string& item : utils::split(list, ',')) {
        const bool marked = item.starts_with('^');
        if (item == "*" && excluded_.empty()) {
            allows_others_ = true;
            continue;
        }
        if (marked && !allows_others_ && !preferred_.empty()) {
            throw std::invalid_argument(
                "a list either includes (a,b) or excludes (^a,b), so ^ must come first, or follow * (a,*,^b)");
        }
        if (!marked && allows_others_ && excluded_.empty()) throw std::invalid_argument("only ^ can follow *");
        allows_others_ |= marked;
        const std::string name = utils::lower_case(utils::trim(std::string_view(item).substr(marked ? 1 : 0)));
        if (name.empty()) throw std::invalid_argument("a name must follow ^");
        if (!params::is_valid_name(name))
            throw std::invalid_argument(utils::quote(name) + " is no component's name; separate names with commas");
        if (allows_others_ && has_name(preferred_, name))
            throw std::invalid_argument(utils::quote(name) + " is both preferred and excluded");
        std::vector<std::string>& names = allows_others_ ? excluded_ : preferred_;
        if (!has_name(names, name)) names.push_back(name);
        if (names.size() > most_names)
            throw std::invalid_argument(fmt::format("a list has at most {} names", most_names));
    }
    allows_others_ |= preferred_.empty();
}

Filter::Filter(const params::Parameter& parameter) : Filter(parse_list(parameter)) {
    for (const params::Setting& part : parameter.parts) {
        if (part.adds) std::ranges::copy(utils::split(utils::lower_case(part.value), ','), std::back_inserter(added_));
    }
}

std::string Filter::add(const std::string& added, const std::string& weaker) {
    const Filter strong(added);
    const Filter weak(weaker);
    std::vector<std::string> items = strong.preferred_;
    std::vector<std::string> excluded = strong.excluded_;
    const std::vector<std::string> decided = strong.names();
    const auto is_open = [&](const std::string& name) { return !has_name(decided, name); };
    std::ranges::copy_if(weak.preferred_, std::back_inserter(items), is_open);
    std::ranges::copy_if(weak.excluded_, std::back_inserter(excluded), is_open);
    if (!items.empty() && !weak.allows_others_ && !has_name(utils::split(added, ','), "*"))
        return utils::join(items, ",");
    if (!items.empty()) items.emplace_back("*");
    if (!excluded.empty()) items.push_back('^' + utils::join(excluded, ","));
    return utils::join(items, ",");
}

std::vector<std::string> Filter::names() const {
    std::vector<std::string> names = preferred_;
    names.insert(names.end(), excluded_.begin(), excluded_.end());
    return names;
}

bool Filter::allows(std::string_view name) const { return allows_others_ ? !has_name(excluded_, name) : prefers(name); }

std::size_t Filter::preference(std::string_view name) const {
    return static_cast<std::size_t>(std::ranges::find(preferred_, name) - preferred_.begin());
}

bool Filter::is_optional(std::string_view name) const {
    return prefers(name) && ((allows_others_ && !is_widened_) || has_name(added_, name));
}

Filter Filter::without_preferences() const {
    return Filter(excluded_.empty() ? "" : '^' + utils::join(excluded_, ","));
}

}  // namespace tenon::framework
