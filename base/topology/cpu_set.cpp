#include "base/topology/cpu_set.hpp"

#include "utils/errno_text.hpp"
#include "utils/number_ranges.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tenon::base {

KernelCpuSet for_kernel(const CpuSet& cpus) {
    KernelCpuSet mask{};
    for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu) {
        if (cpus[cpu]) CPU_SET_S(cpu, sizeof mask, mask.data());
    }
    return mask;
}

CpuSet allowed_cpus() {
    CpuSet cpus;
    KernelCpuSet mask{};
    if (::sched_getaffinity(0, sizeof mask, mask.data()) != 0) {
        throw Error(
            fmt::format("cannot read the CPU affinity, of at most {} CPUs: {}", cpus.size(), utils::errno_text()));
    }
    for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu) cpus[cpu] = CPU_ISSET_S(cpu, sizeof mask, mask.data());
    return cpus;
}

std::string describe(const CpuSet& cpus) {
    std::vector<int> numbers;
    for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu) {
        if (cpus[cpu]) numbers.push_back(static_cast<int>(cpu));
    }
    return utils::as_ranges(numbers);
}

std::optional<CpuSet> parse_cpus(std::string_view text) {
    const auto number = [](std::string_view digits) {
        return utils::parse_whole<std::size_t>(digits).value_or(CpuSet().size());
    };
    CpuSet cpus;
    for (const std::string_view range : utils::split(text, ',')) {
        const std::size_t dash = range.find('-');
        const std::size_t first = number(utils::trim(range.substr(0, dash)));
        const std::size_t last = dash == std::string_view::npos ? first : number(utils::trim(range.substr(dash + 1)));
        if (first > last || last >= cpus.size()) return std::nullopt;
        for (std::size_t cpu = first; cpu <= last; ++cpu) cpus.set(cpu);
    }
    return cpus.any() ? std::optional(cpus) : std::nullopt;
}

CpuShare share_of(const CpuSet& own, std::span<const CpuSet> node, std::optional<double> quota) {
    CpuSet contested = own;
    std::size_t competing_ranks = 0;  // includes this rank
    for (const CpuSet& other : node) {
        if ((other & own).none()) continue;
        contested |= other;
        ++competing_ranks;
    }
    competing_ranks = std::max<std::size_t>(competing_ranks, 1);
    double cpus = std::min(static_cast<double>(own.count()),
                           static_cast<double>(contested.count()) / static_cast<double>(competing_ranks));
    if (quota) cpus = std::min(cpus, *quota / static_cast<double>(node.size()));
    return {.cpus = std::max(1, static_cast<int>(cpus)), .oversubscribed = cpus < 1, .exclusive = competing_ranks == 1};
}

}  // namespace tenon::base
