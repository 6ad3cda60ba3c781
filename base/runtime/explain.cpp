#include "base/runtime/explain.hpp"

#include "base/team/pacer.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <set>

namespace tenon::base {

std::vector<SettingState> states_of_settings(const framework::Configuration& configuration,
                                             const SelectionLog& selection_log) {
    std::set<std::string> owners_in_use = {""};
    const SelectionLog::Record record = selection_log.record();
    for (const auto& [framework, names] : record.components) {
        for (const std::string& name : names) owners_in_use.insert(fmt::format("{}_{}", framework, name));
    }
    std::vector<SettingState> states;
    for (const params::Parameter& parameter : configuration.parameters().parameters()) {
        if (parameter.origin.source == params::Source::default_value) continue;
        const std::string& name = parameter.declaration.name;
        states.push_back({owners_in_use.contains(parameter.declaration.owner) ? "applied" : "inactive",
                          {name, parameter.value.text, parameter.origin}});
        for (const params::Setting& setting : parameter.shadowed)
            states.push_back({"shadowed", {name, setting.value, setting.origin}, parameter.origin.where});
    }
    for (const params::Setting& setting : configuration.inactive()) states.push_back({"inactive", setting});
    for (const params::Setting& setting : configuration.unknown()) states.push_back({"unknown", setting});
    return states;
}

std::string explain(const std::vector<framework::Selection>& selections, const TeamState& world,
                    const std::vector<SettingState>& states) {
    std::string text;
    for (const framework::Selection& selection : selections) text += "\ntenon: " + selection.explain();
    const framework::TeamPlan& plan = world.components().plan();
    text += fmt::format("\ntenon: {}\ntenon: {}", plan.barrier.explain(), plan.coll.explain());
    text += "\ntenon: " + world.pacer().selection().explain();
    text += "\ntenon: settings";
    for (const auto& [state, setting, shadowed_by] : states)
        text += fmt::format("\n  {:<15} {} = {} ({})", state, setting.name, utils::quote(setting.value),
                            setting.origin.where);
    return text;
}

}  // namespace tenon::base
