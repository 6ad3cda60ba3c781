#include "base/runtime/explain.hpp"

#include "base/pacer/pacer.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <set>

namespace tenon::base {

std::vector<Fate> fates_of_settings(const Job& job) {
    std::set<std::string> owners_in_use = {""};
    const Choices::Record choices = job.choices().record();
    for (const auto& [framework, names] : choices.components) {
        for (const std::string& name : names) owners_in_use.insert(fmt::format("{}_{}", framework, name));
    }
    std::vector<Fate> fates;
    for (const params::Parameter& parameter : job.parameters().parameters()) {
        if (parameter.origin.source == params::Source::default_value) continue;
        const std::string& name = parameter.declaration.name;
        fates.push_back({owners_in_use.contains(parameter.declaration.owner) ? "applied" : "inactive",
                         {name, parameter.value.text, parameter.origin}});
        for (const params::Setting& setting : parameter.shadowed)
            fates.push_back({"shadowed", {name, setting.value, setting.origin}, parameter.origin.where});
    }
    for (const params::Setting& setting : job.configuration().inactive()) fates.push_back({"inactive", setting});
    for (const params::Setting& setting : job.configuration().unknown()) fates.push_back({"unknown", setting});
    return fates;
}

std::string explain(const Job& job, const CpuShare& share) {
    const std::optional<CpuSet>& pinned = job.placement().cpus();
    std::string text = fmt::format(
        "ranks: {}, of which on this node: {}{}; workers on rank 0: {}{}; shared memory is in {}", job.place().size,
        job.place().local_ranks.size(), share.crowded ? " (more than its CPUs, so waits yield)" : "",
        job.tasks().workers(), pinned && job.tasks().workers() > 1 ? ", on CPUs " + describe(*pinned) : "",
        job.node_memory().location());
    for (const framework::Selection& selection : job.selections()) text += "\ntenon: " + selection.explain();
    const framework::TeamPlan& plan = job.world()->components().plan();
    text += fmt::format("\ntenon: {}\ntenon: {}", plan.barrier.explain(), plan.coll.explain());
    text += "\ntenon: " + job.world()->pacer().selection().explain();
    text += "\ntenon: settings";
    for (const auto& [state, setting, shadowed_by] : fates_of_settings(job))
        text += fmt::format("\n  {:<15} {} = {} ({})", state, setting.name, utils::quote(setting.value),
                            setting.origin.where);
    return text;
}

}  // namespace tenon::base
