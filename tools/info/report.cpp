#include "tools/info/report.hpp"

#include "base/config/installation.hpp"

#include <fmt/core.h>

#include <map>
#include <ranges>

namespace tenon::tools {
namespace {

using framework::Configuration;

Json describe(const params::Setting& setting) {
    return {{"name", setting.name},
            {"value", setting.value},
            {"adds", setting.adds},
            {"section", setting.condition},
            {"source", name_of(setting.origin.source)},
            {"origin", setting.origin.where}};
}

Json describe_all(const std::vector<params::Setting>& settings) {
    Json list = Json::array();
    for (const params::Setting& setting : settings) list.push_back(describe(setting));
    return list;
}

Json describe(const params::Parameter& parameter, bool is_active) {
    const params::Declaration& declared = parameter.declaration;
    const bool is_default = parameter.origin.source == params::Source::default_value;
    const char* set_state = is_active ? "applied" : "inactive";
    return {{"name", declared.name},
            {"value", parameter.value.is_set ? Json(parameter.value.text) : Json()},
            {"source", name_of(parameter.origin.source)},
            {"origin", parameter.origin.where},
            {"state", is_default ? "default" : set_state},
            {"parts",
             !parameter.parts.empty() && parameter.parts.front().adds ? describe_all(parameter.parts) : Json::array()},
            {"shadowed", describe_all(parameter.shadowed)},
            {"type", declared.type_name()},
            {"default", declared.default_value ? Json(*declared.default_value) : Json()},
            {"range", declared.range()},
            {"uniform", declared.uniform},
            {"tunable", declared.tunable},
            {"help", declared.help},
            {"synonyms", declared.synonyms},
            {"deprecated_names", declared.deprecated_names},
            {"variable", declared.variable}};
}

Json describe(const framework::Component& component, const framework::Catalog& catalog, bool is_allowed) {
    Json hidden = Json::array();
    for (const framework::Rejection& one : catalog.rejections()) {
        const bool is_twin = one.framework == component.framework().name && one.name == component.name();
        if (is_twin && one.kind == framework::Rejection::Kind::hidden) hidden.push_back(one.location.describe());
    }
    return {{"name", component.name()},
            {"version", component.version()},
            {"abi", component.table().version()},
            {"description", component.description()},
            {"file", component.file().native()},
            {"built_in", component.location().is_built_in()},
            {"hides", hidden},
            {"allowed", is_allowed},
            {"variables", component.variables()},
            {"optional_present", component.table().present()},
            {"optional_absent", component.table().absent()}};
}

Json parameters_of(const framework::Component& component, const params::Registry& registry) {
    Json names = Json::array();
    for (const params::Parameter& parameter : registry.parameters()) {
        if (parameter.declaration.owner == component.host().owner()) names.push_back(parameter.declaration.name);
    }
    return names;
}

}  // namespace

Json report_on(const Configuration& configuration) {
    Json report = {{"version", PACKAGE_VERSION},
                   {"component_path", configuration.catalog().folders()},
                   {"override_file", (base::find_installation().site_folder / "mca-params-override.conf").native()},
                   {"frameworks", Json::array()},
                   {"rejected", Json::array()},
                   {"parameters", Json::array()},
                   {"inactive", describe_all(configuration.inactive())},
                   {"unknown", describe_all(configuration.unknown())},
                   {"in_sections", Json::array()}};
    for (const params::Setting& setting : configuration.parameters().settings() | std::views::reverse) {
        if (!setting.applies) report["in_sections"].push_back(describe(setting));
    }

    for (const framework::Framework* framework : framework::all_frameworks()) {
        Json components = Json::array();
        for (const framework::Component* component : configuration.catalog().components(*framework)) {
            const bool is_allowed = configuration.filter(*framework).allows(component->name());
            components.push_back(describe(*component, configuration.catalog(), is_allowed));
            components.back()["parameters"] = parameters_of(*component, configuration.parameters());
        }
        report["frameworks"].push_back({{"name", framework->name},
                                        {"abi", fmt::format("{}.{}", framework->header.major, framework->header.minor)},
                                        {"selection", configuration.parameters().at(framework->name).describe()},
                                        {"components", components}});
    }
    for (const framework::Rejection& rejection : configuration.catalog().rejections()) {
        report["rejected"].push_back({{"framework", rejection.framework},
                                      {"name", rejection.name},
                                      {"file", rejection.location.describe()},
                                      {"reason", rejection.reason}});
    }
    std::map<std::string, const params::Parameter*> by_name;
    for (const params::Parameter& parameter : configuration.parameters().parameters()) {
        by_name.emplace(parameter.declaration.name, &parameter);
    }
    for (const auto& [name, parameter] : by_name) {
        report["parameters"].push_back(describe(*parameter, !configuration.is_excluded(*parameter)));
    }
    return report;
}

}  // namespace tenon::tools
