#include "tools/check/command/parameter_ranges.hpp"

#include "tools/tune/search_space.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace tenon::check {
namespace {

using params::Declaration;

/// Sizes and times span many magnitudes, so their middle is the geometric one.
std::string middle_of(const Declaration& declared) {
    const params::Value least = declared.parse(declared.minimum, "");
    const params::Value most = declared.parse(declared.maximum, "");
    if (declared.type == TENON_PARAMETER_REAL) return fmt::format("{}", std::midpoint(least.real, most.real));
    if (declared.type == TENON_PARAMETER_INTEGER) return std::to_string(std::midpoint(least.integer, most.integer));
    const double middle = std::sqrt(static_cast<double>(least.integer) * static_cast<double>(most.integer));
    const std::int64_t whole = std::llround(middle != 0 ? middle : std::sqrt(static_cast<double>(most.integer)));
    return fmt::format("{}{}", std::clamp(whole, least.integer, most.integer),
                       declared.type == TENON_PARAMETER_DURATION ? "ns" : "");
}

std::vector<std::string> values_to_try(const Declaration& declared, bool is_thorough) {
    if (declared.type == TENON_PARAMETER_BOOLEAN) return {"false", "true"};
    if (declared.type == TENON_PARAMETER_CHOICE) return declared.choices;
    // A time limit at the low end of its range ends a sound job, unless it is declared safe.
    if (declared.type == TENON_PARAMETER_DURATION && !declared.tunable) return {};
    const bool is_bounded = !declared.minimum.empty() && !declared.maximum.empty();
    std::vector<std::string> values;
    if (is_bounded) values = {declared.minimum, middle_of(declared), declared.maximum};
    if (declared.tunable && (is_thorough || !is_bounded)) {
        values.insert(values.end(), {declared.minimum, declared.maximum});
        std::ranges::copy(tools::trial_values_for(declared), std::back_inserter(values));
        std::erase(values, "");
    }
    return values;
}

}  // namespace

ParameterRanges::ParameterRanges(const params::Registry& registry, const std::string& owner, bool is_thorough) {
    for (const params::Parameter& parameter : registry.parameters()) {
        const Declaration& declared = parameter.declaration;
        if (declared.owner != owner || declared.name == owner + "_priority") continue;
        const std::size_t before = variations.size();
        std::set<std::string> seen = {parameter.value.text};
        const bool is_held = parameter.origin.source == params::Source::command_line ||
                             parameter.origin.source == params::Source::override_file;
        for (const std::string& value : is_held ? std::vector<std::string>() : values_to_try(declared, is_thorough)) {
            if (seen.insert(declared.parse(value, "").text).second) variations.emplace_back(declared.name, value);
        }
        if (variations.size() == before) unvaried.push_back(declared.name);
    }
}

std::vector<std::size_t> declared_limits(const params::Registry& registry, const std::string& owner) {
    std::vector<std::size_t> limits;
    for (const params::Parameter& parameter : registry.parameters()) {
        if (parameter.declaration.owner == owner && parameter.declaration.type == TENON_PARAMETER_SIZE)
            limits.push_back(parameter.value.size());
    }
    return limits;
}

}  // namespace tenon::check
