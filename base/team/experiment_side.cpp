#include "base/team/experiment_side.hpp"

#include "base/config/configure.hpp"
#include "mca_params/file_parser.hpp"
#include "mca_params/text_file.hpp"
#include "mca_params/values.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <string_view>

namespace tenon::base {
namespace {

Side read_side(const params::Parameter& parameter, const std::filesystem::path& folder,
               const utils::Environment& environment) {
    const std::string text(utils::trim(parameter.value.text));
    const std::string origin = fmt::format("{}, {}", parameter.declaration.name, parameter.origin.where);
    if (text.empty()) return {};
    if (!text.starts_with('@') && !text.starts_with('-') && text.find('=') == std::string::npos)
        throw SettingError(parameter.describe() + " is no side. Write NAME=VALUE words, or @FILE");
    if (!text.starts_with('@')) return side_in(text.starts_with('-') ? text : "export " + text, origin);
    const std::string file =
        params::expand_home(text.substr(1), utils::value_of(environment, "HOME")).value_or(text.substr(1));
    try {
        return side_in(params::read_file(folder / file), file);
    } catch (const SettingError& error) {
        throw SettingError(fmt::format("{}: {}", parameter.describe(), error.what()));
    }
}

void require_switchable(const params::Parameter& parameter, const std::string& side) {
    const params::Declaration& declared = parameter.declaration;
    const bool is_a_teams = declared.owner.starts_with("barrier_") || declared.owner.starts_with("coll_") ||
                            declared.name == "barrier" || declared.name == "coll" ||
                            declared.name.starts_with("coll_rules");
    if (!is_a_teams) {
        throw SettingError(
            fmt::format("{} sets {}, which cannot change while a job runs. A live experiment takes barrier, "
                        "coll, their rules and their components' parameters. Use `tenon ab` for the rest",
                        side, declared.name));
    }
    if (parameter.origin.source == params::Source::override_file)
        throw SettingError(fmt::format("{} would have no effect, because of {}", side, parameter.describe()));
}

}  // namespace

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
    Side side;
    for (const params::Setting& setting : settings.values) side.emplace_back(setting.name, setting.value);
    return side;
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
    std::map<std::string, std::string> by_name;
    for (const auto& [name, value] : side) {
        const params::Parameter* parameter = registry.find(name);
        by_name[parameter == nullptr ? name : parameter->declaration.name] = value;
    }
    return {by_name.begin(), by_name.end()};
}

std::unique_ptr<framework::Configuration> configure_side(std::size_t index, const framework::Configuration& current,
                                                         const std::filesystem::path& folder,
                                                         const utils::Environment& environment, Side& side) {
    const std::string name = std::string("experiment_") + side_names.at(index);
    side = read_side(current.parameters().at(name), folder, environment);
    params::Settings settings;
    settings.values.assign(current.parameters().settings().rbegin(), current.parameters().settings().rend());
    for (const auto& [parameter, value] : side)
        settings.values.push_back({parameter, value, {params::Source::command_line, name}});

    auto configuration = configure(std::move(settings), environment);
    refuse_new_problems(*configuration, current);
    for (const auto& [parameter, value] : side) require_switchable(configuration->parameters().at(parameter), name);
    side = in_canonical_form(side, configuration->parameters());
    return configuration;
}

}  // namespace tenon::base
