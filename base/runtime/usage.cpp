#include "base/runtime/usage.hpp"

#include "base/runtime/job.hpp"
#include "framework/scheduler/scheduler.hpp"
#include "utils/log.hpp"
#include "utils/output_file.hpp"
#include "utils/string_list.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

namespace tenon::base {
namespace {

using framework::Meter;

struct UsageRow {
    std::string framework;
    std::string component;
    const char* operation;
    std::uint64_t calls;
    std::uint64_t bytes;
    double seconds;
};

struct Usage {
    std::vector<UsageRow> rows;
    std::map<std::string, int> fallbacks;
    RegistrationCounters cache;
};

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

    Usage usage{{}, job.choices().record().fallbacks, {hits, misses, evictions, invalidations}};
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

std::optional<double> hit_rate(const RegistrationCounters& cache) {
    const std::uint64_t uses = cache.hits + cache.misses;
    return uses == 0 ? std::nullopt : std::optional(static_cast<double>(cache.hits) / static_cast<double>(uses));
}

std::string as_text(const Job& job, const Usage& usage) {
    std::string text =
        fmt::format("usage of {} ranks in {:.3f} s, summed over the ranks\n  {:<16}{:<26}{:>14}{:>14}{:>12}\n",
                    job.place().size, job.age().count(), "operation", "component", "calls", "bytes", "seconds");
    for (const UsageRow& row : usage.rows) {
        text += fmt::format("  {:<16}{:<26}{:>14}{:>14}{:>12.6f}\n", row.operation, row.framework + ' ' + row.component,
                            row.calls, utils::describe_size(row.bytes), row.seconds);
    }
    for (const auto& [fallback, count] : usage.fallbacks)
        text += fmt::format("  fallback, {} times: {}\n", count, fallback);
    const RegistrationCounters& cache = usage.cache;
    if (const std::optional<double> rate = hit_rate(cache)) {
        text += fmt::format("  rcache: {:.1f}% hits ({} of {}), {} evictions, {} invalidations\n", 100 * *rate,
                            cache.hits, cache.hits + cache.misses, cache.evictions, cache.invalidations);
    }
    return text + "  Puts, gets and atomics on mapped memory are plain loads and stores, and are not counted.";
}

std::string as_json(const Job& job, const Usage& usage) {
    std::vector<std::string> rows;
    rows.reserve(usage.rows.size());
    for (const UsageRow& row : usage.rows) {
        rows.push_back(
            fmt::format(R"({{"operation":"{}","framework":"{}","component":"{}","calls":{},"bytes":{},"seconds":{}}})",
                        row.operation, row.framework, row.component, row.calls, row.bytes, row.seconds));
    }
    std::vector<std::string> fallbacks;
    fallbacks.reserve(usage.fallbacks.size());
    for (const auto& [fallback, count] : usage.fallbacks)
        fallbacks.push_back(fmt::format(R"({{"message":{},"count":{}}})", utils::json_string(fallback), count));
    const RegistrationCounters& cache = usage.cache;
    const std::optional<double> rate = hit_rate(cache);
    return fmt::format(R"({{"ranks":{},"seconds":{},"operations":[{}],"fallbacks":[{}],)"
                       R"("rcache":{{"hit_rate":{},"hits":{},"misses":{},"evictions":{},"invalidations":{}}}}})",
                       job.place().size, job.age().count(), utils::join(rows, ","), utils::join(fallbacks, ","),
                       rate ? fmt::format("{}", *rate) : "null", cache.hits, cache.misses, cache.evictions,
                       cache.invalidations);
}

}  // namespace

void summarise_usage(Job& job) {
    const Usage usage = gather_usage(job);
    if (job.place().rank != 0) return;
    const bool is_json = job.parameters()["usage_summary"].text == "json";
    const std::string summary = is_json ? as_json(job, usage) : as_text(job, usage);
    try {
        if (const std::filesystem::path file = job.path_in("usage_file"); !file.empty())
            return utils::replace_file(file, summary + '\n');
    } catch (const std::runtime_error& error) {
        utils::report(fmt::format("{}. Here is the summary:", error.what()));
    }
    utils::write_all(STDERR_FILENO, (is_json ? "" : "tenon: ") + summary + '\n');
}

}  // namespace tenon::base
