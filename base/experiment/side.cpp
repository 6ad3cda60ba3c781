#include "base/experiment/side.hpp"

#include "mca_params/file_parser.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace tenon::base {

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

}  // namespace tenon::base
