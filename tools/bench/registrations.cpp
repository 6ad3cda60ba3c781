#include "tools/bench/registrations.hpp"

#include "framework/rcache/rcache.hpp"
#include "framework/selection.hpp"
#include "tools/bench/result_sheet.hpp"
#include "utils/errno_text.hpp"
#include "utils/mapping.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <chrono>

namespace tenon::tools {
namespace {

struct RcacheRow {
    const char* name;
    std::size_t bytes;
    std::size_t regions;
    bool is_random;
    bool pins;  // whether mlock imitates a NIC's registration. Otherwise registration costs nothing
};

constexpr std::array<RcacheRow, 6> rcache_rows = {{
    {"pinned_64KiB", 65536, 1, false, true},
    {"pinned_1MiB", 1 << 20, 1, false, true},
    {"same_of_100000", 64, 100'000, false, false},
    {"any_of_1000", 64, 1000, true, false},
    {"any_of_10000", 64, 10'000, true, false},
    {"any_of_100000", 64, 100'000, true, false},
}};

tenon_registrar registrar_for(const RcacheRow& row) {
    if (!row.pins)
        return {nullptr, [](void*, tenon_region*) -> tenon_status { return TENON_OK; }, [](void*, tenon_region*) {}};
    return {nullptr,
            [](void*, tenon_region* region) -> tenon_status {
                return ::mlock(region->address, region->size) == 0 ? TENON_OK : TENON_ERROR;
            },
            [](void*, tenon_region* region) { ::munlock(region->address, region->size); }};
}

Timing time_row(framework::Component& component, const RcacheRow& row, const Sampling& sampling) {
    const std::size_t pitch = utils::round_up(row.bytes, utils::page_size());
    const utils::Mapping memory(row.regions * pitch, MAP_PRIVATE | MAP_ANONYMOUS);
    if (!memory) throw OutOfMemory("cannot map the memory for " + std::string(row.name) + ": " + utils::errno_text());
    framework::Rcache cache(component, registrar_for(row));
    const auto use = [&](std::size_t index) {
        std::byte* const buffer = memory.data() + index * pitch;
        tenon_region* region = nullptr;
        if (cache.acquire(buffer, row.bytes, &region) != TENON_OK)
            throw Error(fmt::format("cannot pin {} bytes. Raise `ulimit -l`", row.bytes));
        if (region->address != buffer || region->size < row.bytes)
            throw Error("rcache " + component.name() + " gave a wrong region");
        cache.release(region);
    };
    for (std::size_t index = 0; index < row.regions; ++index) use(index);
    std::uint32_t random = 1;
    return time_in_batches(sampling, [&](std::int64_t repeats) {
        const auto start = std::chrono::steady_clock::now();
        for (std::int64_t i = 0; i < repeats; ++i) {
            random = random * 1664525 + 1013904223;
            use(row.is_random ? random * std::uint64_t{row.regions} >> 32 : row.regions / 3);
        }
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    });
}

}  // namespace

void time_rcaches(const BenchOptions& options) {
    if (!options.names.empty() || options.has_ranks)
        throw UsageError("--compare-rcaches takes no ranks and no names of benchmarks");
    const JobSettings settings(options.settings);
    const check::SimulatedJob job(*settings.configuration, {.ranks = 1});
    const framework::Selection selection(*settings.configuration, framework::rcache_framework(), "the benchmark",
                                         framework::query_priority<tenon_rcache_table>);
    ResultSheet sheet(options.format, ResultSheet::Row::object(), "to acquire and release a region");
    for (const RcacheRow& row : rcache_rows) {
        for (const std::string& name : selection.ranked()) {
            const Timing timing = time_row(selection.willing(name), row, options.sampling);
            sheet.add({{"name", row.name},
                       {"component", name},
                       {"nanoseconds", timing.percentile(50)},
                       {"p99", timing.percentile(99)},
                       {"bytes", row.bytes}});
        }
    }
    sheet.finish();
}

}  // namespace tenon::tools
