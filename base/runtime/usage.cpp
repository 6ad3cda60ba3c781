#include "base/runtime/usage.hpp"

#include "base/runtime/usage_report.hpp"
#include "framework/scheduler/scheduler.hpp"
#include "utils/log.hpp"
#include "utils/output_file.hpp"
#include "utils/string_list.hpp"

#include <fmt/core.h>

namespace tenon::base {
namespace {

using framework::Meter;

void meter_tasks(const UsageSources& sources) {
    for (const framework::Selection& selection : sources.selections) {
        if (&selection.framework() != &framework::scheduler_framework()) continue;
        Meter& meter = *selection.willing(selection.chosen().front()).meter();
        for (const WorkerCounters& worker : sources.tasks.counters()) meter.add(Meter::task, 0, {}, worker.run);
    }
}

/// Each is a framework's name and a component's, packed. They are rank 0's, so that all ranks' words line up.
utils::StringList agree_on_components(TeamState& world, const UsageSources& sources) {
    utils::StringList components;
    for (const framework::Framework* framework : framework::all_frameworks()) {
        for (const std::string& name : sources.configuration.catalog().names(*framework))
            components.push_back(utils::pack({framework->name, name}));
    }
    return utils::unpack(world.bcast_string(utils::pack(components), 0));
}

std::vector<std::uint64_t> read_meters(const UsageSources& sources, const utils::StringList& components) {
    std::vector<const framework::Configuration*> configurations = {&sources.configuration};
    if (const Experiment* experiment = sources.experiment)
        configurations.insert(configurations.end(), {&experiment->side(0), &experiment->side(1)});
    std::vector<std::uint64_t> words(3 * Meter::use_count * components.size());
    for (const framework::Configuration* configuration : configurations) {
        auto word = words.begin();
        for (const std::string& packed : components) {
            const utils::StringList names = utils::unpack(packed);
            const framework::Component* component =
                configuration->catalog().find(framework::framework_named(names[0]), names[1]);
            for (framework::Operation use = 0; use < Meter::use_count; ++use, word += 3) {
                if (component == nullptr) continue;
                const Meter::Tally& tally = (*component->meter())[use];
                word[0] += tally.calls;
                word[1] += tally.bytes;
                word[2] += tally.nanoseconds / 1000;
            }
        }
    }
    return words;
}

Usage gather_usage(TeamState& world, const UsageSources& sources) {
    constexpr Call call{.name = "the usage summary"};
    const TeamState::CallGuard guard(world, call.name.text);
    const RegistrationCounters own = sources.endpoints.registration_counters();
    const auto [hits, misses, evictions, invalidations] =
        world.allreduce_sum(std::array{own.hits, own.misses, own.evictions, own.invalidations}, call);
    meter_tasks(sources);
    const utils::StringList components = agree_on_components(world, sources);
    std::vector<std::uint64_t> words = read_meters(sources, components);
    world.allreduce_sum_in_place(words, call);

    Usage usage{world.size(),
                std::chrono::duration<double>(std::chrono::steady_clock::now() - sources.start).count(),
                {},
                sources.selection_log.record().fallbacks,
                {hits, misses, evictions, invalidations}};
    auto word = words.begin();
    for (const std::string& packed : components) {
        const utils::StringList names = utils::unpack(packed);
        for (framework::Operation use = 0; use < Meter::use_count; ++use, word += 3) {
            if (word[0] == 0) continue;
            if (use == Meter::declined) {
                usage.fallbacks[names[1] + " declined an access or a registration, so the data went as messages."] =
                    static_cast<int>(std::min<std::uint64_t>(word[0], INT32_MAX));
            } else {
                usage.rows.push_back(
                    {names[0], names[1], Meter::name_of(use), word[0], word[1], static_cast<double>(word[2]) / 1e6});
            }
        }
    }
    return usage;
}

}  // namespace

void summarise_usage(TeamState& world, const UsageSources& sources, const std::filesystem::path& file) {
    const Usage usage = gather_usage(world, sources);
    if (world.rank() != 0) return;
    const bool is_json = world.parameters()["usage_summary"].text == "json";
    const std::string summary = is_json ? as_json(usage) : as_text(usage);
    try {
        if (!file.empty()) return utils::replace_file(file, summary + '\n');
    } catch (const std::runtime_error& error) {
        utils::report(fmt::format("{}. Here is the summary:", error.what()));
    }
    utils::write_all(STDERR_FILENO, (is_json ? "" : "tenon: ") + summary + '\n');
}

}  // namespace tenon::base
