#include "base/runtime/explain.hpp"

#include "base/team/pacer.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <map>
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
        const char* const state = owners_in_use.contains(parameter.declaration.owner) ? "applied" : "inactive";
        for (const params::Setting& part : parameter.parts) {
            const bool is_whole = !part.adds && parameter.parts.size() == 1;
            states.push_back({state, {name, is_whole ? parameter.value.text : part.value, part.origin, part.adds}});
        }
        for (const params::Setting& setting : parameter.shadowed)
            states.push_back({"shadowed", {name, setting.value, setting.origin}, parameter.origin.where});
    }
    for (const params::Setting& setting : configuration.parameters().settings()) {
        // A site may have a section for each of its programs, and those would swell every record.
        if (!setting.applies && !params::is_the_sites(setting.origin.source)) states.push_back({"inactive", setting});
    }
    for (const params::Setting& setting : configuration.inactive()) states.push_back({"inactive", setting});
    for (const params::Setting& setting : configuration.unknown()) states.push_back({"unknown", setting});
    return states;
}

std::vector<std::string> unused_files(const params::Registry& parameters, const params::JobFacts& job) {
    std::map<std::string, bool> is_used;
    for (const params::Setting& setting : parameters.settings()) {
        const std::string& where = setting.origin.where;
        if (setting.origin.source == params::Source::tune_file)
            is_used[where.substr(0, where.rfind(':'))] |= setting.applies;
    }
    std::vector<std::string> warnings;
    for (const auto& [file, has_effect] : is_used) {
        if (has_effect) continue;
        warnings.push_back(fmt::format("{} has no effect, since none of its sections is for this job: [{}].",
                                       utils::quote(file), job.as_condition()));
    }
    return warnings;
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
        text += fmt::format("\n  {:<15} {}", state, setting.describe());
    return text;
}

}  // namespace tenon::base
