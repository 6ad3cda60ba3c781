#include "base/runtime/usage.hpp"

#include "base/p2p/endpoint_table.hpp"
#include "framework/scheduler/scheduler.hpp"
#include "utils/log.hpp"
#include "utils/output_file.hpp"
#include "utils/string_list.hpp"
#include "utils/text.hpp"
#include "utils/utf8.hpp"

#include <fmt/core.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tenon::base {
namespace {

using framework::Meter;

// The names of the framework and the component in the rows of calls that no component serves.
constexpr const char* no_framework = "runtime";
constexpr const char* no_component = "built-in";

struct UsageRow {
    std::string framework;
    std::string component;
    const char* operation;
    std::uint64_t calls;
    std::uint64_t bytes;
    double seconds;
};

/// The figures of the usage summary, summed over the ranks.
struct Usage {
    int ranks;
    double seconds;
    std::vector<UsageRow> rows;
    std::map<std::string, int> fallbacks;
    RegistrationCounters cache;
    std::optional<std::vector<HostMpi::LeftCalls>> left_to_mpi = {};  // only in a guest
};

std::optional<double> hit_rate(const RegistrationCounters& cache) {
    const std::uint64_t uses = cache.hits + cache.misses;
    return uses == 0 ? std::nullopt : std::optional(static_cast<double>(cache.hits) / static_cast<double>(uses));
}

std::string as_text(const Usage& usage) {
    std::string text =
        fmt::format("usage of {} ranks in {:.3f} s, summed over the ranks\n  {:<16}{:<26}{:>14}{:>14}{:>12}\n",
                    usage.ranks, usage.seconds, "operation", "component", "calls", "bytes", "seconds");
    for (const UsageRow& row : usage.rows) {
        text += fmt::format("  {:<16}{:<26}{:>14}{:>14}{:>12.6f}\n", row.operation, row.framework + ' ' + row.component,
                            row.calls, utils::describe_size(row.bytes), row.seconds);
    }
    if (usage.left_to_mpi && !usage.left_to_mpi->empty()) {
        text += fmt::format("  {:<16}{:>14}  because\n", "left to the MPI", "calls");
        for (const auto& [operation, reason, calls] : *usage.left_to_mpi)
            text += fmt::format("  {:<16}{:>14}  {}\n", operation, calls, reason);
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

// The key and its value, with the comma before them.
std::string left_calls_as_json(const std::vector<HostMpi::LeftCalls>& left) {
    std::vector<std::string> items;
    items.reserve(left.size());
    for (const auto& [operation, reason, calls] : left) {
        items.push_back(fmt::format(R"({{"operation":"{}","reason":{},"calls":{}}})", operation,
                                    utils::json_string(reason), calls));
    }
    return fmt::format(R"(,"left_to_mpi":[{}])", utils::join(items, ","));
}

std::string as_json(const Usage& usage) {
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
    return fmt::format(R"({{"format":1,"ranks":{},"seconds":{},"operations":[{}],"fallbacks":[{}],)"
                       R"("rcache":{{"hit_rate":{},"hits":{},"misses":{},"evictions":{},"invalidations":{}}}{}}})",
                       usage.ranks, usage.seconds, utils::join(rows, ","), utils::join(fallbacks, ","),
                       rate ? fmt::format("{}", *rate) : "null", cache.hits, cache.misses, cache.evictions,
                       cache.invalidations, usage.left_to_mpi ? left_calls_as_json(*usage.left_to_mpi) : "");
}

void meter_tasks(const UsageSources& sources) {
    for (const framework::Selection& selection : sources.selections) {
        if (&selection.framework() != &framework::scheduler_framework()) continue;
        Meter& meter = *selection.willing(selection.chosen().back()).meter();
        for (const WorkerCounters& worker : sources.tasks.counters()) meter.add(Meter::task, 0, {}, worker.run);
    }
}

/// Returns rank 0's list of components, each as a packed pair of framework name and component name. All ranks use this
/// list, so that their counters line up in the allreduce.
utils::StringList agree_on_components(TeamState& world, const UsageSources& sources) {
    utils::StringList components;
    for (const framework::Framework* framework : framework::all_frameworks()) {
        for (const std::string& name : sources.configuration.catalog().names(*framework))
            components.push_back(utils::pack({framework->name, name}));
    }
    components.push_back(utils::pack({no_framework, no_component}));
    return utils::unpack(world.bcast_string(utils::pack(components), 0));
}

const Meter* meter_of(const framework::Catalog& catalog, const utils::StringList& names) {
    if (names[0] == no_framework) return catalog.runtime_meter();
    const framework::Component* component = catalog.find(framework::framework_named(names[0]), names[1]);
    return component == nullptr ? nullptr : component->meter();
}

// Returns three words (calls, bytes and microseconds) for each operation of each component.
std::vector<std::uint64_t> read_meters(const UsageSources& sources, const utils::StringList& components) {
    std::vector<std::uint64_t> words(3 * Meter::use_count * components.size());
    for (const framework::Configuration* configuration : sources.configurations) {
        auto word = words.begin();
        for (const std::string& packed : components) {
            const Meter* meter = meter_of(configuration->catalog(), utils::unpack(packed));
            for (framework::Operation use = 0; use < Meter::use_count; ++use, word += 3) {
                if (meter == nullptr) continue;
                const Meter::Tally& tally = (*meter)[use];
                word[0] += tally.calls;
                word[1] += tally.bytes;
                word[2] += tally.nanoseconds / 1000;
            }
        }
    }
    return words;
}

// Collective. Leaves out the entries that no rank has counted.
std::vector<HostMpi::LeftCalls> sum_left_calls(TeamState& world, const HostMpi& host, const Call& call) {
    std::vector<HostMpi::LeftCalls> left = host.left_calls();
    std::vector<std::uint64_t> counts(left.size());
    std::ranges::transform(left, counts.begin(), &HostMpi::LeftCalls::calls);
    world.allreduce_sum_in_place(counts, call);
    for (std::size_t index = 0; index < left.size(); ++index) left[index].calls = counts[index];
    std::erase_if(left, [](const HostMpi::LeftCalls& one) { return one.calls == 0; });
    return left;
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
    if (sources.host != nullptr) usage.left_to_mpi = sum_left_calls(world, *sources.host, call);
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
