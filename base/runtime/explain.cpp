#include "base/runtime/explain.hpp"

#include "base/pacer/pacer.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <set>

namespace tenon::base {
namespace {

std::string explain_settings(const Job& job) {
    std::set<std::string> owners_in_use = {""};
    const auto add_owners = [&](const framework::Selection& selection) {
        for (const std::string& name : selection.chosen()) {
            owners_in_use.insert(fmt::format("{}_{}", selection.framework().name, name));
        }
    };
    for (const framework::Selection& selection : job.selections()) add_owners(selection);
    for (const framework::Plan* plan : job.world()->components().plan().all()) add_owners(plan->selection);
    add_owners(job.world()->pacer().selection());
    std::string lines;
    const auto add = [&](const char* state, const std::string& text) {
        lines += fmt::format("\n  {:<15} {}", state, text);
    };
    const auto describe = [](const params::Setting& setting) {
        return fmt::format("{} = {} ({})", setting.name, utils::quote(setting.value), setting.origin.where);
    };
    for (const params::Parameter& parameter : job.parameters().parameters()) {
        if (parameter.origin.source == params::Source::default_value) continue;
        add(owners_in_use.contains(parameter.declaration.owner) ? "applied" : "inactive", parameter.describe());
        for (const params::Setting& setting : parameter.shadowed) add("shadowed", describe(setting));
    }
    for (const params::Setting& setting : job.configuration().inactive()) add("inactive", describe(setting));
    for (const params::Setting& setting : job.configuration().unknown()) add("unknown", describe(setting));
    return lines;
}

}  // namespace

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
    return text + "\ntenon: settings" + explain_settings(job);
}

}  // namespace tenon::base
