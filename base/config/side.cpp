#include "base/config/side.hpp"

#include "mca_params/file_parser.hpp"
#include "mca_params/text_file.hpp"
#include "mca_params/values.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace tenon::base {
namespace {

std::vector<std::string> preferred_in(const params::Setting& setting) try {
    return framework::Filter(setting.value).preferred();
} catch (const std::invalid_argument&) {
    return {};  // the Configuration reports it
}

std::string sum_of(const params::Parameter& parameter, const params::Setting& added,
                   const params::Setting& beneath) try {
    return parameter.add(added.value, beneath.value);
} catch (const std::invalid_argument& error) {
    throw SettingError(fmt::format("cannot add {} to {} in {}: {}", utils::quote(added.value),
                                   utils::quote(beneath.value), added.name, error.what()));
}

}  // namespace

Side side_of(std::span<const params::Setting> settings) {
    Side side;
    for (const params::Setting& setting : settings) {
        const std::string header = setting.condition.empty() ? "" : '[' + setting.condition + "] ";
        side.emplace_back(header + setting.name + (setting.adds ? "+" : ""), setting.value);
    }
    return side;
}

std::vector<params::Setting> settings_of(const Side& side, const params::Origin& origin) {
    std::vector<params::Setting> settings;
    for (const auto& [key, value] : side) {
        params::Setting& setting = settings.emplace_back(params::Setting{key, value, origin});
        if (const std::size_t end = key.rfind("] "); key.starts_with('[') && end != std::string::npos) {
            setting.condition = key.substr(1, end - 1);
            setting.applies = setting.condition.empty();
            setting.name = key.substr(end + 2);
        }
        setting.adds = setting.name.ends_with('+');
        if (setting.adds) setting.name.pop_back();
    }
    return settings;
}

std::string describe(const Side& side) {
    std::vector<std::string> words;
    for (const auto& [name, value] : side) {
        const bool is_word = value.find_first_of(" \t") == std::string::npos;
        words.push_back(utils::printable(fmt::format("{0}={1}{2}{1}", name, is_word ? "" : "\"", value)));
    }
    return side.empty() ? "the current settings" : utils::join(words, " ");
}

Side side_in(std::string_view file_text, const std::string& origin) {
    const params::Settings settings = params::parse_file(file_text, params::Source::environment, origin);
    if (!settings.problems.empty()) throw SettingError(settings.problems.front());
    if (!settings.forwards.empty()) {
        throw SettingError(fmt::format("-x {} ({}) is no parameter, so it cannot be part of a side",
                                       settings.forwards.front().name, settings.forwards.front().where));
    }
    return side_of(settings.values);
}

void refuse_new_problems(const framework::Configuration& with, const framework::Configuration& without) {
    for (const std::string& warning : with.warnings()) {
        const bool is_known = std::ranges::count(without.warnings(), warning) != 0;
        if (!is_known && std::ranges::count(with.parameters().deprecations(), warning) == 0 &&
            std::ranges::count(with.catalog().warnings(), warning) == 0) {
            throw SettingError(warning);
        }
    }
}

Side in_canonical_form(const Side& side, const params::Registry& registry) {
    std::vector<params::Setting> kept;
    for (params::Setting& setting : settings_of(side)) {
        const params::Parameter* const parameter = registry.find(setting.name);
        if (parameter != nullptr) setting.name = parameter->declaration.name;
        const auto is_beneath = [&](const params::Setting& earlier) {
            return earlier.name == setting.name && earlier.condition == setting.condition;
        };
        if (const auto earlier = std::ranges::find_if(kept, is_beneath); earlier != kept.end()) {
            if (setting.adds && parameter != nullptr && parameter->add) {
                setting.value = sum_of(*parameter, setting, *earlier);
                setting.adds = earlier->adds;
            }
            kept.erase(earlier);
        }
        kept.push_back(std::move(setting));
    }
    std::ranges::stable_sort(kept, {}, &params::Setting::name);
    return side_of(kept);
}

Side with_rules_copied(const Side& side, const std::filesystem::path& folder, std::string_view home) {
    std::vector<params::Setting> settings = settings_of(side);
    const auto names_file = [](const params::Setting& one) {
        return one.name == "coll_rules_file" && !one.value.empty();
    };
    if (std::ranges::none_of(settings, names_file)) return side;
    std::ranges::stable_partition(settings, names_file);
    for (params::Setting& setting : settings) {
        if (names_file(setting)) {
            const std::filesystem::path file =
                folder / params::expand_home(setting.value, home).value_or(setting.value);
            std::vector<std::string> rules;
            for (const framework::Rule& rule :
                 framework::parse_rules(params::decode_text(params::read_file(file), file.native()), file, true))
                rules.push_back(rule.text);
            setting.name = "coll_rules";
            setting.value = utils::join(rules, "; ");
        }
        setting.adds |= setting.name == "coll_rules";
    }
    return side_of(settings);
}

bool is_list_of_framework(const std::string& name) {
    return std::ranges::count(framework::all_frameworks(), name, &framework::Framework::name) != 0;
}

bool has_rules(std::span<const params::Setting> settings) {
    return std::ranges::any_of(
        settings, [](const params::Setting& one) { return one.name.starts_with("coll_rules") && !one.value.empty(); });
}

std::vector<params::Setting> as_preferences(std::span<const params::Setting> settings, bool rules_beneath) {
    std::vector<params::Setting> rules;  // they go first, so that the side's own rules are added ahead of them
    std::vector<params::Setting> others;
    for (params::Setting setting : settings) {
        if (setting.name == "coll_rules") setting.adds |= !utils::trim(setting.value).empty();
        const bool is_list_of_rcaches = setting.name.starts_with("transport_") && setting.name.ends_with("_rcache");
        const std::vector<std::string> preferred = is_list_of_framework(setting.name) || is_list_of_rcaches
                                                       ? preferred_in(setting)
                                                       : std::vector<std::string>();
        const bool is_closed = !preferred.empty() && !setting.adds && setting.value.find('*') == std::string::npos;
        if (is_closed && rules_beneath && params::is_team_parameter(setting.name)) {
            params::Setting& rule = rules.emplace_back(setting);
            rule.name = "coll_rules";
            rule.value = (setting.name == "coll" ? "*: " : "barrier: ") + utils::join(preferred, ",");
            rule.adds = true;
        }
        if (is_closed && is_list_of_rcaches) setting.value += ",*";
        setting.adds |= is_list_of_framework(setting.name) && !utils::trim(setting.value).empty();
        others.push_back(std::move(setting));
    }
    rules.insert(rules.end(), others.begin(), others.end());
    return rules;
}

}  // namespace tenon::base
