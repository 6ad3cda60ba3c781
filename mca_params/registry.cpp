#include "mca_params/registry.hpp"

#include "utils/spelling.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <set>
#include <stdexcept>
#include <utility>

namespace tenon::params {

std::string Parameter::describe() const {
    return fmt::format("{} = {} ({})", declaration.name, value.is_set ? utils::quote(value.text) : "unset",
                       origin.where);
}

Registry::Registry(std::vector<Setting> settings, std::string home)
    : settings_(std::move(settings)), home_(std::move(home)) {
    std::ranges::reverse(settings_);
    std::ranges::stable_sort(settings_, std::greater<>(), [](const Setting& setting) { return setting.origin.source; });
}

void Registry::declare(std::span<const tenon_parameter> declared, std::string_view owner) {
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
        const Parameter& parameter = parameters_.emplace_back(resolve(std::move(declaration)));
        for (const std::string& name : parameter.declaration.all_names()) by_name_.emplace(name, &parameter);
    }
}

Parameter Registry::resolve(Declaration declaration) {
    Parameter parameter{.declaration = std::move(declaration)};
    const Declaration& declared = parameter.declaration;
    const std::vector<std::string> names = declared.all_names();
    bool decided = false;
    for (const Setting& setting : settings_) {
        if (std::ranges::find(names, setting.name) == names.end()) continue;
        if (std::ranges::count(declared.deprecated_names, setting.name) != 0) {
            deprecations_.push_back(fmt::format("the name '{}' ({}) is deprecated. Write '{}'.", setting.name,
                                                setting.origin.where, declared.name));
        }
        if (decided) parameter.shadowed.push_back(setting);
        try {
            Value value = declared.parse(setting.value, home_);
            if (std::exchange(decided, true)) continue;
            parameter.value = std::move(value);
            parameter.origin = setting.origin;
        } catch (const std::invalid_argument& error) {
            const std::string message = fmt::format("bad value {} for {} ({}): {}", utils::quote(setting.value),
                                                    setting.name, setting.origin.where, error.what());
            if (!decided) throw SettingError(message);
            problems_.push_back(fmt::format("{}. A stronger setting ({}) hides it.", message, parameter.origin.where));
        }
    }
    if (!decided && declared.default_value) parameter.value = declared.parse(*declared.default_value, home_);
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
        if (!by_name_.contains(setting.name) && seen.insert(setting.name).second) left.push_back(setting);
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
