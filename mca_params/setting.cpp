#include "mca_params/setting.hpp"

#include "utils/string_list.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace tenon::params {

std::string_view name_of(Source source) {
    constexpr std::array<std::string_view, 8> names = {"default", "site",        "user",         "program",
                                                       "tune",    "environment", "command_line", "override"};
    return names.at(static_cast<std::size_t>(source));
}

std::string Setting::describe() const {
    return fmt::format("{} {} {} ({})", name, adds ? "+=" : "=", utils::quote(value), origin.where);
}

std::string Setting::packed() const {
    return utils::pack({name, value, std::to_string(static_cast<int>(origin.source)), origin.where, adds ? "+" : "",
                        condition, applies ? "+" : ""});
}

Setting Setting::unpacked(std::string_view packed) {
    const utils::StringList fields = utils::unpack(packed);
    const auto source = static_cast<Source>(std::stoi(fields.at(2)));
    name_of(source);
    const Condition checked(fields.at(5));
    return {fields[0], fields[1], {source, fields[3]}, !fields[4].empty(), fields[5], !fields.at(6).empty()};
}

bool apply_sections(std::span<Setting> settings, const JobFacts& job) {
    bool has_new = false;
    const Setting* previous = nullptr;
    for (Setting& setting : settings) {
        if (setting.applies) continue;
        const bool is_decided = previous != nullptr && previous->condition == setting.condition;
        setting.applies = is_decided ? previous->applies : Condition(setting.condition).holds(job);
        has_new |= setting.applies;
        previous = &setting;
    }
    return has_new;
}

bool any_section_tests(std::span<const Setting> settings, Condition::Fact fact) {
    return std::ranges::any_of(settings, [fact](const Setting& one) {
        return !one.condition.empty() && Condition(one.condition).tests(fact);
    });
}

bool is_team_parameter(std::string_view name) {
    constexpr std::array<std::string_view, 3> of_the_runtime = {"coll_check", "coll_eager_size",
                                                                "coll_instruction_set"};
    return name == "barrier" || name == "coll" || name.starts_with("barrier_") ||
           (name.starts_with("coll_") && std::ranges::count(of_the_runtime, name) == 0);
}

void Settings::append(const Settings& more) {
    values.insert(values.end(), more.values.begin(), more.values.end());
    forwards.insert(forwards.end(), more.forwards.begin(), more.forwards.end());
    problems.insert(problems.end(), more.problems.begin(), more.problems.end());
}

}  // namespace tenon::params
