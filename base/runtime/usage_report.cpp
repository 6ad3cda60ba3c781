#include "base/runtime/usage_report.hpp"

#include "utils/text.hpp"
#include "utils/utf8.hpp"

#include <fmt/core.h>

#include <optional>

namespace tenon::base {
namespace {

std::optional<double> hit_rate(const RegistrationCounters& cache) {
    const std::uint64_t uses = cache.hits + cache.misses;
    return uses == 0 ? std::nullopt : std::optional(static_cast<double>(cache.hits) / static_cast<double>(uses));
}

}  // namespace

std::string as_text(const Usage& usage) {
    std::string text =
        fmt::format("usage of {} ranks in {:.3f} s, summed over the ranks\n  {:<16}{:<26}{:>14}{:>14}{:>12}\n",
                    usage.ranks, usage.seconds, "operation", "component", "calls", "bytes", "seconds");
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
                       R"("rcache":{{"hit_rate":{},"hits":{},"misses":{},"evictions":{},"invalidations":{}}}}})",
                       usage.ranks, usage.seconds, utils::join(rows, ","), utils::join(fallbacks, ","),
                       rate ? fmt::format("{}", *rate) : "null", cache.hits, cache.misses, cache.evictions,
                       cache.invalidations);
}

}  // namespace tenon::base
