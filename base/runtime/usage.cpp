#include "base/runtime/usage.hpp"

#include "base/runtime/job.hpp"
#include "base/runtime/usage_report.hpp"
#include "framework/scheduler/scheduler.hpp"
#include "utils/log.hpp"
#include "utils/output_file.hpp"
#include "utils/string_list.hpp"

#include <fmt/core.h>

namespace tenon::base {
namespace {

using framework::Meter;

void meter_tasks(const Job& job) {
    for (const framework::Selection& selection : job.selections()) {
        if (&selection.framework() != &framework::scheduler_framework()) continue;
        Meter& meter = *selection.willing(selection.chosen().front()).meter();
        for (const WorkerCounters& worker : job.tasks().counters()) meter.add(Meter::task, 0, {}, worker.run);
    }
}

/// Each is a framework's name and a component's, packed. They are rank 0's, so that all ranks' words line up.
utils::StringList agree_on_components(const Job& job) {
    utils::StringList components;
    for (const framework::Framework* framework : framework::all_frameworks()) {
        for (const std::string& name : job.configuration().catalog().names(*framework))
            components.push_back(utils::pack({framework->name, name}));
    }
    return utils::unpack(job.world()->share_text(utils::pack(components), 0));
}

std::vector<std::uint64_t> read_meters(const Job& job, const utils::StringList& components) {
    std::vector<const framework::Configuration*> configurations = {&job.configuration()};
    if (const Experiment* experiment = job.experiment())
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

Usage gather_usage(Job& job) {
    constexpr Call call{.name = "the usage summary"};
    TeamState& world = *job.world();
    const TeamState::Turn turn(world, call.name.text);
    const RegistrationCounters own = job.peers().registration_counters();
    const auto [hits, misses, evictions, invalidations] =
        world.total(std::array{own.hits, own.misses, own.evictions, own.invalidations}, call);
    meter_tasks(job);
    const utils::StringList components = agree_on_components(job);
    std::vector<std::uint64_t> words = read_meters(job, components);
    world.add_up(words, call);

    Usage usage{job.place().size,
                job.age().count(),
                {},
                job.choices().record().fallbacks,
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

void summarise_usage(Job& job) {
    const Usage usage = gather_usage(job);
    if (job.place().rank != 0) return;
    const bool is_json = job.parameters()["usage_summary"].text == "json";
    const std::string summary = is_json ? as_json(usage) : as_text(usage);
    try {
        if (const std::filesystem::path file = job.path_in("usage_file"); !file.empty())
            return utils::replace_file(file, summary + '\n');
    } catch (const std::runtime_error& error) {
        utils::report(fmt::format("{}. Here is the summary:", error.what()));
    }
    utils::write_all(STDERR_FILENO, (is_json ? "" : "tenon: ") + summary + '\n');
}

}  // namespace tenon::base
