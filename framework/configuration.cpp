#include "framework/configuration.hpp"

#include "framework/barrier/barrier.hpp"
#include "framework/coll/coll.hpp"
#include "framework/transport/transport.hpp"
#include "mca_params/sources.hpp"
#include "mca_params/text_file.hpp"
#include "utils/spelling.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <stdexcept>

namespace tenon::framework {
namespace {

constexpr std::size_t most_problems_shown = 20;

constexpr tenon_parameter rules_parameter = {
    .name = "coll_rules",
    .type = TENON_PARAMETER_TEXT,
    .flags = TENON_PARAMETER_UNIFORM,
    .default_value = "",
    .help =
        "Rules that pick a barrier or coll component by operation, size and shape, between "
        "semicolons: OPERATIONS CONDITIONS: COMPONENTS. The first that matches decides."};

constexpr std::array mca_parameters = {
    tenon_parameter{.name = "coll_rules_file",
                    .type = TENON_PARAMETER_PATH,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .help = "A file of more rules, one on each line. They come after those of coll_rules."},
    tenon_parameter{.name = "mca_component_path",
                    .type = TENON_PARAMETER_SEARCH_PATH,
                    .default_value = "",
                    .help = "More folders of components, colon-separated, searched ahead of the installed one.",
                    .synonyms = "mca_base_component_path"},
    tenon_parameter{.name = "mca_explain",
                    .type = TENON_PARAMETER_BOOLEAN,
                    .default_value = "false",
                    .help = "Rank 0 prints what was chosen and why, on standard error."},
    tenon_parameter{.name = "mca_optional_components",
                    .type = TENON_PARAMETER_LIST,
                    .default_value = TENON_OPTIONAL_COMPONENTS,
                    .help = "Components, as FRAMEWORK_NAME, that only some machines have. Where one is not installed, "
                            "its settings are inactive and not unknown."},
    params::param_files_parameter,
    tenon_parameter{.name = "mca_site_component_path",
                    .type = TENON_PARAMETER_SEARCH_PATH,
                    .default_value = "",
                    .help = "The site's folders of components, colon-separated. They are searched after those of "
                            "mca_component_path, which users set, and ahead of the installed one."},
    tenon_parameter{.name = "mca_strict",
                    .type = TENON_PARAMETER_BOOLEAN,
                    .default_value = "false",
                    .help = "An unknown or unreadable setting is an error, not a warning."},
    tenon_parameter{
        .name = "mca_validate",
        .type = TENON_PARAMETER_BOOLEAN,
        .flags = TENON_PARAMETER_UNIFORM,
        .default_value = "false",
        .help = "Check every call of a component against its contract, and end the job at the first breach."},
    tenon_parameter{.name = "mca_verbose",
                    .type = TENON_PARAMETER_BOOLEAN,
                    .default_value = "false",
                    .help = "Every rank prints its components' details, on standard error."},
};

std::string add_rules(const std::string& added, const std::string& weaker) {
    return added + (added.empty() || weaker.empty() ? "" : "; ") + weaker;
}

params::Registry make_registry(Configuration::Inputs& inputs) {
    params::Registry registry(std::move(inputs.settings.values), inputs.home);
    registry.declare({&rules_parameter, 1}, "", {.add = add_rules});
    registry.declare(mca_parameters);
    registry.declare(inputs.runtime_parameters);
    registry.declare(inputs.lenient_parameters, "", {.tolerates_bad_values = true});
    for (const Framework* framework : all_frameworks()) {
        const tenon_parameter selector{.name = framework->name,
                                       .type = TENON_PARAMETER_LIST,
                                       .flags = framework->uniform ? std::uint32_t{TENON_PARAMETER_UNIFORM} : 0,
                                       .default_value = "",
                                       .help = framework->help};
        registry.declare({&selector, 1}, "", {.add = Filter::add});
    }
    return registry;
}

Catalog::Sources module_sources(const params::Registry& registry, const Configuration::Inputs& inputs) {
    std::vector<std::string> folders =
        utils::split(registry["mca_component_path"].text + ':' + registry["mca_site_component_path"].text, ':');
    for (std::string& folder : folders) folder = inputs.launch_folder / folder;
    return {std::move(folders), inputs.built_in_modules, inputs.installed_components};
}

const Framework& framework_of(const Rule& rule) {
    return rule.operations.test(barrier_operation) ? barrier_framework() : coll_framework();
}

/// An added rule gives way to a stronger source that names a file of rules, that says which components it prefers, or
/// that excludes the rule's.
bool gives_way(const Rule& rule, const params::Registry& registry) {
    const params::Parameter& file = registry.at("coll_rules_file");
    if (!file.value.text.empty() && file.origin.source > rule.source) return true;
    const params::Parameter& list = registry.at(framework_of(rule).name);
    const Filter whole(list);
    return std::ranges::any_of(list.parts, [&](const params::Setting& part) {
        return part.origin.source > rule.source &&
               (!Filter(part.value).preferred().empty() ||
                std::ranges::none_of(rule.components, [&](const std::string& name) { return whole.allows(name); }));
    });
}

std::vector<Rule> read_rules(const params::Registry& registry, const Configuration::Inputs& inputs) {
    std::vector<Rule> rules;
    for (const params::Setting& part : registry.at("coll_rules").parts) {
        for (Rule& rule : parse_rules(part.value, "coll_rules, " + part.origin.where, false)) {
            rule.is_added = part.adds;
            rule.source = part.origin.source;
            if (!part.adds || !gives_way(rule, registry)) rules.push_back(std::move(rule));
        }
        if (rules.size() > most_rules) {
            throw SettingError(
                fmt::format("with {}, coll_rules has more than its {} rules", part.describe(), most_rules));
        }
    }
    const params::Parameter& named = registry.at("coll_rules_file");
    if (named.value.text.empty()) return rules;
    const std::filesystem::path file = inputs.launch_folder / named.value.text;
    std::string text;
    try {
        text = params::decode_text(params::read_file(file), file.native());
    } catch (const SettingError& error) {
        throw SettingError(fmt::format("{}: {}", named.describe(), error.what()));
    }
    for (Rule& rule : parse_rules(text, file, true)) rules.emplace_back(std::move(rule)).source = named.origin.source;
    return rules;
}

void append(std::vector<std::string>& list, const std::vector<std::string>& more) {
    list.insert(list.end(), more.begin(), more.end());
}

void abridge(std::vector<std::string>& problems) {
    if (problems.size() <= most_problems_shown) return;
    const std::size_t more = problems.size() - most_problems_shown;
    problems.resize(most_problems_shown);
    problems.push_back(fmt::format("and {} more like these.", more));
}

}  // namespace

Configuration::Configuration(Inputs inputs)
    : registry_(make_registry(inputs)),
      catalog_(module_sources(registry_, inputs), registry_),
      rules_(read_rules(registry_, inputs)),
      warnings_(catalog_.warnings()) {
    std::vector<std::string> problems = std::move(inputs.settings.problems);
    append(problems, catalog_.unreadable_folders());
    for (const Framework* framework : all_frameworks()) check_filter(*framework, problems);
    check_rules(problems);
    append(problems, registry_.problems());
    classify_unclaimed(problems);
    abridge(problems);
    if (const params::Parameter& strict = registry_.at("mca_strict"); strict.value.boolean() && !problems.empty()) {
        throw SettingError(fmt::format("{} This is an error because of mca_strict ({}).", utils::join(problems, "\n  "),
                                       strict.origin.where));
    }
    append(warnings_, registry_.deprecations());
    abridge(warnings_);
    append(warnings_, problems);
}

// An added exclusion gives way to a stronger source whose rules need that component.
Filter Configuration::filter(const Framework& framework) const {
    const params::Parameter& given = registry_.at(framework.name);
    const auto is_overruled = [&](const params::Setting& part) {
        return part.adds && std::ranges::any_of(rules_, [&](const Rule& rule) {
                   const Filter exclusions = Filter(part.value).without_preferences();
                   return rule.source > part.origin.source && &framework_of(rule) == &framework &&
                          !exclusions.allows(rule.components.front());
               });
    };
    if (std::ranges::none_of(given.parts, is_overruled)) return filter(framework, given);
    params::Parameter list = given;
    std::erase_if(list.parts, is_overruled);
    list.value.text.clear();
    for (const params::Setting& part : list.parts | std::views::reverse)
        list.value.text = part.adds ? Filter::add(part.value, list.value.text) : part.value;
    return filter(framework, list);
}

Filter Configuration::filter(const Framework& framework, const params::Parameter& list) const {
    Filter result(list);
    const auto is_wrapper = [&](const std::string& name) {
        const Component* const component = catalog().find(framework, name);
        return component != nullptr && component->wraps();
    };
    if (std::ranges::all_of(result.preferred(), is_wrapper)) result.allow_others();
    return result;
}

bool Configuration::is_excluded(const params::Parameter& parameter) const {
    for (const Framework* framework : all_frameworks()) {
        for (const Component* component : catalog_.components(*framework)) {
            if (component->host().owner() == parameter.declaration.owner)
                return !filter(*framework).allows(component->name());
        }
    }
    return false;
}

bool Configuration::is_optional(const Framework& framework, const std::string& name) const {
    return std::ranges::count(utils::split(registry_["mca_optional_components"].text, ','),
                              fmt::format("{}_{}", framework.name, name)) != 0;
}

// An added rule is there to take precedence, and may give way. So nothing that it hides or lacks can stop a job.
void Configuration::check_rules(std::vector<std::string>& problems) {
    const Rule* const first_plain = rules_.data() + std::ranges::count(rules_, true, &Rule::is_added);
    for (const Rule& rule : rules_) {
        const auto check_name = [&](const Framework& framework, const std::string& name) {
            if (catalog_.find(framework, name) != nullptr || is_optional(framework, name)) return;
            (rule.is_added ? warnings_ : problems)
                .push_back(fmt::format("{}: {}", rule.describe(), why_missing(framework, name)));
        };
        for (const std::string& name : rule.components) {
            check_name(framework_of(rule), name);
        }
        for (const Rule::TransportCondition& condition : rule.transports)
            check_name(transport_framework(), condition.name);
        if (!rule.is_added && !is_last_reachable({first_plain, &rule + 1})) {
            problems.push_back(
                fmt::format("{} is unreachable: it matches nothing that earlier rules leave.", rule.describe()));
        }
    }
}

void Configuration::check_filter(const Framework& framework, std::vector<std::string>& problems) {
    const Filter listed = filter(framework);
    const std::vector<std::string> installed = catalog_.names(framework);
    const std::string setting = registry_.at(framework.name).describe();

    std::vector<std::string> missing;
    for (const std::string& name : listed.names()) {
        if (catalog_.find(framework, name) != nullptr) continue;
        missing.push_back(why_missing(framework, name));
        (is_optional(framework, name) || listed.is_optional(name) ? warnings_ : problems)
            .push_back(fmt::format("{}: {}", setting, missing.back()));
    }
    if (std::ranges::any_of(installed, [&](const std::string& name) { return listed.allows(name); })) return;
    abridge(missing);
    missing.push_back(fmt::format("Installed: {}. Searched: {}.",
                                  installed.empty() ? "nothing" : utils::join(installed, ", "),
                                  utils::join(catalog_.folders(), ", ")));
    throw SettingError(
        fmt::format("{} leaves no {} component to use. {}", setting, framework.name, utils::join(missing, " ")));
}

std::string Configuration::why_missing(const Framework& framework, const std::string& name) const {
    for (const Rejection& rejection : catalog_.rejections()) {
        if (rejection.framework != framework.name || rejection.name != name) continue;
        return fmt::format("'{}' ({}) does not load: {}.", name, rejection.location.describe(), rejection.reason);
    }
    return fmt::format("{} is not installed.{}", utils::quote(name),
                       utils::suggestion(name, catalog_.names(framework)));
}

std::vector<std::string> Configuration::absent_components() const {
    std::vector<std::string> owners = utils::split(registry_["mca_optional_components"].text, ',');
    for (const Rejection& rejection : catalog_.rejections())
        owners.push_back(rejection.framework + "_" + rejection.name);
    for (const Framework* framework : all_frameworks()) {
        const std::string prefix = std::string(framework->name) + "_";
        const Filter listed = filter(*framework);
        for (const std::string& name : listed.names()) owners.push_back(prefix + name);
        for (const std::string& name : catalog_.names(*framework)) std::erase(owners, prefix + name);
    }
    return owners;
}

void Configuration::classify_unclaimed(std::vector<std::string>& problems) {
    const std::vector<std::string> known = registry_.names();
    const std::vector<std::string> absent = absent_components();
    for (params::Setting& setting : registry_.unclaimed()) {
        if (std::ranges::any_of(absent,
                                [&](const std::string& owner) { return setting.name.starts_with(owner + "_"); })) {
            inactive_.push_back(std::move(setting));
            continue;
        }
        const bool is_shown = problems.size() < most_problems_shown;
        // No fault of an experiment may stop a job.
        (setting.name.starts_with("experiment_") ? warnings_ : problems)
            .push_back(fmt::format("unknown parameter {} ({}).{}", utils::quote(setting.name), setting.origin.where,
                                   is_shown ? utils::suggestion(setting.name, known) : ""));
        unknown_.push_back(std::move(setting));
    }
}

}  // namespace tenon::framework
