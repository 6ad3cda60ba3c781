#include "base/team/experiment_terms.hpp"

#include "base/config/configure.hpp"
#include "base/config/job_facts.hpp"
#include "mca_params/text_file.hpp"
#include "mca_params/values.hpp"
#include "utils/string_list.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tenon::base {
namespace {

// In 01/02/2030, the month may come first or second, so that form is not among these.
constexpr std::array formats_of_days = {"%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%b %d, %Y"};

std::string parameter_of_side(std::size_t index) { return std::string("experiment_") + side_names.at(index); }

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

Side as_it_applies(const Side& side, const params::JobFacts& job) {
    std::vector<params::Setting> settings = settings_of(side);
    params::apply_sections(settings, job);
    std::erase_if(settings, [](const params::Setting& one) { return !one.applies; });
    for (params::Setting& setting : settings) setting.condition.clear();
    return side_of(settings);
}

/// The first second after that day, in local time.
std::time_t end_of_day(const params::Parameter& parameter) {
    const std::string text(utils::trim(parameter.value.text));
    if (text.empty()) return 0;
    std::tm day{};
    const bool is_read = std::ranges::any_of(formats_of_days, [&](const char* format) {
        const char* const rest = ::strptime(text.c_str(), format, &day);
        return rest != nullptr && *rest == '\0';
    });
    const std::chrono::year_month_day date(std::chrono::year(day.tm_year + 1900),
                                           std::chrono::month(static_cast<unsigned>(day.tm_mon + 1)),
                                           std::chrono::day(static_cast<unsigned>(day.tm_mday)));
    if (!is_read || !date.ok() || day.tm_year < 100)
        throw SettingError(parameter.describe() +
                           " is no day, or an ambiguous one. Write YEAR-MONTH-DAY, such as 2030-01-31");
    ++day.tm_mday;
    day.tm_isdst = -1;
    return std::mktime(&day);
}

/// Rules can choose both barriers and coll components.
bool bear_on_one_framework(const std::string& one, const std::string& other) {
    return one.starts_with("coll_rules") || other.starts_with("coll_rules") ||
           one.starts_with("barrier") == other.starts_with("barrier");
}

}  // namespace

std::string ExperimentTerms::packed() const {
    utils::StringList fields = {is_the_sites ? "+" : "",
                                std::to_string(end),
                                fmt::format("{}", block_time.count()),
                                fmt::format("{}", guard),
                                keeps_winner ? "+" : "",
                                log,
                                job};
    for (std::size_t index = 0; index < sides.size(); ++index) {
        utils::StringList words = {std::to_string(static_cast<int>(sources.at(index)))};
        for (const auto& [key, value] : sides.at(index)) words.insert(words.end(), {key, value});
        fields.push_back(utils::pack(words));
    }
    return utils::pack(fields);
}

ExperimentTerms ExperimentTerms::unpacked(std::string_view packed) {
    const utils::StringList fields = utils::unpack(packed);
    ExperimentTerms terms{.sides = {},
                          .sources = {},
                          .is_the_sites = !fields.at(0).empty(),
                          .fraction = 1,
                          .end = std::stoll(fields.at(1)),
                          .block_time = std::chrono::duration<double>(params::parse_real(fields.at(2)).value()),
                          .guard = params::parse_real(fields.at(3)).value(),
                          .keeps_winner = !fields.at(4).empty(),
                          .log = fields.at(5),
                          .job = fields.at(6)};
    for (std::size_t index = 0; index < terms.sides.size(); ++index) {
        const utils::StringList words = utils::unpack(fields.at(7 + index));
        terms.sources.at(index) = static_cast<params::Source>(std::stoi(words.at(0)));
        for (std::size_t at = 1; at + 1 < words.size(); at += 2)
            terms.sides.at(index).emplace_back(words[at], words[at + 1]);
    }
    return terms;
}

bool asks_for_experiment(const params::Registry& parameters) {
    return !parameters["experiment_a"].text.empty() || !parameters["experiment_b"].text.empty();
}

bool is_the_sites_experiment(const params::Registry& parameters) {
    return std::ranges::all_of(std::array{"experiment_a", "experiment_b"}, [&](const char* name) {
        return parameters[name].text.empty() || params::is_the_sites(parameters.at(name).origin.source);
    });
}

ExperimentTerms read_terms(const params::Registry& parameters, const params::JobFacts& job,
                           const std::filesystem::path& folder, const utils::Environment& environment) {
    for (const params::Parameter& parameter : parameters.parameters()) {
        if (!parameter.fault.empty()) throw SettingError(parameter.fault);
    }
    // It may be a misspelt limit.
    for (const params::Setting& setting : parameters.unclaimed()) {
        if (setting.name.starts_with("experiment_")) throw SettingError(setting.describe() + " sets no parameter");
    }
    ExperimentTerms terms{.sides = {},
                          .sources = {},
                          .is_the_sites = is_the_sites_experiment(parameters),
                          .fraction = 1,
                          .end = 0,
                          .block_time = parameters["experiment_block_time"].duration(),
                          .guard = parameters["experiment_guard"].real,
                          .keeps_winner = parameters["experiment_keep_winner"].boolean(),
                          .log = (folder / parameters["experiment_log"].text).lexically_normal(),
                          .job = json_of(job)};
    // The site's limits and sides are meant for the site's experiment.
    const auto is_binding = [&](const char* name) {
        return terms.is_the_sites || parameters.at(name).origin.source != params::Source::site_file;
    };
    if (is_binding("experiment_fraction")) terms.fraction = parameters["experiment_fraction"].real;
    if (is_binding("experiment_until")) terms.end = end_of_day(parameters.at("experiment_until"));
    for (std::size_t index = 0; index < terms.sides.size(); ++index) {
        const params::Parameter& parameter = parameters.at(parameter_of_side(index));
        terms.sources.at(index) = parameter.origin.source;
        if (!is_binding(parameter.declaration.name.c_str())) continue;
        const Side side = as_it_applies(read_side(parameter, folder, environment), job);
        terms.sides.at(index) =
            in_canonical_form(with_rules_copied(side, folder, utils::value_of(environment, "HOME")), parameters);
    }
    return terms;
}

std::string overruled_setting(const ExperimentTerms& terms, const params::Registry& parameters) {
    for (std::size_t index = 0; index < terms.sides.size(); ++index) {
        const params::Source source = terms.sources.at(index);
        for (const params::Setting& varied : settings_of(terms.sides.at(index))) {
            for (const params::Setting& setting : parameters.settings()) {
                const params::Source theirs = setting.origin.source;
                if (!setting.applies || theirs == params::Source::default_value || params::is_the_sites(theirs) ||
                    (theirs <= source && !params::is_the_sites(source)))
                    continue;
                const params::Parameter* const parameter = parameters.find(setting.name);
                const std::string& name = parameter == nullptr ? setting.name : parameter->declaration.name;
                if (params::is_team_parameter(name) && bear_on_one_framework(name, varied.name))
                    return setting.describe();
            }
        }
    }
    return {};
}

std::string memory_limit_against(const ExperimentTerms& terms, const params::Registry& parameters) {
    const params::Parameter& limit = parameters.at("memory_limit");
    if (!terms.is_the_sites || !limit.value.is_set || limit.origin.source == params::Source::default_value) return {};
    return limit.describe() + " may leave no room for a second set of components";
}

std::unique_ptr<framework::Configuration> configure_side(const ExperimentTerms& terms, std::size_t index,
                                                         const framework::Configuration& current,
                                                         const utils::Environment& environment) {
    const std::string name = parameter_of_side(index);
    const std::vector<params::Setting> own = settings_of(terms.sides.at(index), {params::Source::command_line, name});
    for (const params::Setting& setting : own) {
        const params::Parameter* const parameter = current.parameters().find(setting.name);
        if (parameter == nullptr) continue;
        // A process has only one value of an environment variable.
        if (!params::is_team_parameter(setting.name) || !parameter->declaration.variable.empty()) {
            throw SettingError(
                fmt::format("{} sets {}, which cannot change while a job runs. A live experiment takes barrier, "
                            "coll, their rules and their components' parameters. Use `tenon ab` for the rest",
                            name, setting.name));
        }
        if (parameter->origin.source == params::Source::override_file)
            throw SettingError(fmt::format("{} would have no effect, because of {}", name, parameter->describe()));
    }
    params::Settings settings;
    settings.values.assign(current.parameters().settings().rbegin(), current.parameters().settings().rend());
    std::ranges::move(as_preferences(own, !current.rules().empty()), std::back_inserter(settings.values));
    auto configuration = configure(std::move(settings), environment);
    refuse_new_problems(*configuration, current);
    return configuration;
}

}  // namespace tenon::base
