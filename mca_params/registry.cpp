#include "mca_params/registry.hpp"

#include "utils/spelling.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <ranges>
#include <set>
#include <stdexcept>
#include <tuple>
#include <utility>

namespace tenon::params {
namespace {

Adder adder_for(const Declaration& declared) {
    const bool has_colons = declared.type == TENON_PARAMETER_SEARCH_PATH;
    if (!has_colons && declared.type != TENON_PARAMETER_LIST && declared.type != TENON_PARAMETER_PATH_LIST) return {};
    return
        [=](const std::string& added, const std::string& weaker) { return added + (has_colons ? ':' : ',') + weaker; };
}

std::string complaint_about(const Setting& setting, const std::invalid_argument& error) {
    return fmt::format("bad value {} for {} ({}): {}", utils::quote(setting.value), setting.name, setting.origin.where,
                       error.what());
}

}  // namespace

std::string Parameter::describe() const {
    return fmt::format("{} = {} ({})", declaration.name, value.is_set ? utils::quote(value.text) : "unset",
                       origin.where);
}

Registry::Registry(std::vector<Setting> settings, std::string home)
    : settings_(std::move(settings)), home_(std::move(home)) {
    std::ranges::reverse(settings_);
    std::ranges::stable_sort(settings_, std::greater<>(), [](const Setting& setting) { return setting.origin.source; });
}

void Registry::declare(std::span<const tenon_parameter> declared, std::string_view owner, const Treatment& treatment) {
    std::vector<Declaration> checked;
    std::set<std::string> new_names;
    for (const tenon_parameter& parameter : declared) {
        for (const std::string& name : checked.emplace_back(parameter, owner).all_names()) {
            if (by_name_.contains(name) || !new_names.insert(name).second) {
                throw std::invalid_argument(fmt::format("the parameter name '{}' is already taken", name));
            }
        }
    }
    for (Declaration& declaration : checked) {
        const Parameter& parameter = parameters_.emplace_back(resolve(std::move(declaration), treatment));
        for (const std::string& name : parameter.declaration.all_names()) by_name_.emplace(name, &parameter);
    }
}

void Registry::sort_settings_into(Parameter& parameter) {
    const Declaration& declared = parameter.declaration;
    const std::vector<std::string> names = declared.all_names();
    for (const Setting& setting : settings_) {
        if (!setting.applies || std::ranges::find(names, setting.name) == names.end()) continue;
        if (std::ranges::count(declared.deprecated_names, setting.name) != 0) {
            deprecations_.push_back(fmt::format("the name '{}' ({}) is deprecated. Write '{}'.", setting.name,
                                                setting.origin.where, declared.name));
        }
        if (setting.adds && !parameter.add) {
            problems_.push_back(setting.describe() + " is left out: += adds only to a list or to rules. Write =.");
            continue;
        }
        const bool is_decided = !parameter.parts.empty() && !parameter.parts.back().adds;
        (is_decided ? parameter.shadowed : parameter.parts).push_back(setting);
    }
}

Parameter Registry::resolve(Declaration declaration, const Treatment& treatment) {
    Parameter parameter{.declaration = std::move(declaration)};
    const Declaration& declared = parameter.declaration;
    parameter.add = treatment.add ? treatment.add : adder_for(declared);
    sort_settings_into(parameter);
    if (declared.default_value) parameter.value = declared.parse(*declared.default_value, home_);
    for (const Setting& part : parameter.parts | std::views::reverse) {
        try {
            parameter.value =
                declared.parse(part.adds ? parameter.add(part.value, parameter.value.text) : part.value, home_);
            parameter.origin = part.origin;
        } catch (const std::invalid_argument& error) {
            if (!treatment.tolerates_bad_values) throw SettingError(complaint_about(part, error));
            parameter.fault = complaint_about(part, error);
        }
    }
    if (treatment.tolerates_bad_values) return parameter;
    for (const Setting& setting : parameter.shadowed) {
        try {
            std::ignore = declared.parse(setting.value, home_);
        } catch (const std::invalid_argument& error) {
            problems_.push_back(fmt::format("{}. A stronger setting ({}) hides it.", complaint_about(setting, error),
                                            parameter.parts.back().origin.where));
        }
    }
    return parameter;
}

const Parameter* Registry::find(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
}

const Parameter& Registry::at(std::string_view name) const {
    if (const Parameter* parameter = find(name)) return *parameter;
    throw SettingError(fmt::format("unknown parameter {}.{}", utils::quote(name), utils::suggestion(name, names())));
}

std::vector<std::string> Registry::names() const {
    std::vector<std::string> names;
    names.reserve(parameters_.size());
    for (const Parameter& parameter : parameters_) names.push_back(parameter.declaration.name);
    return names;
}

std::vector<Setting> Registry::unclaimed() const {
    std::vector<Setting> left;
    std::set<std::string_view> seen;
    for (const Setting& setting : settings_) {
        if (setting.applies && !by_name_.contains(setting.name) && seen.insert(setting.name).second)
            left.push_back(setting);
    }
    std::ranges::reverse(left);
    return left;
}

void Registry::export_variables(std::string_view owner) const {
    for (const Parameter& parameter : parameters_) {
        const Declaration& declared = parameter.declaration;
        if (declared.owner == owner && !declared.variable.empty() && parameter.value.is_set) {
            ::setenv(declared.variable.c_str(), parameter.value.text.c_str(), 1);
        }
    }
}

}  // namespace tenon::params
