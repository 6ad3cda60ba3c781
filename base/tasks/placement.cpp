#include "base/tasks/placement.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tenon::base {
namespace {

// This rank's part of the `scheduler_cpus` list. Ranks that are bound to the same CPUs divide the listed ones among
// them.
CpuSet part_of_list(const params::Parameter& list, std::span<const CpuSet> node, int local_rank) {
    const std::optional<CpuSet> listed = parse_cpus(list.value.text);
    if (!listed) throw SettingError(list.describe() + " is not a list of CPUs from 0 to 4095, such as 0-3,8");
    CpuSet allowed;
    for (const CpuSet& cpus : node) allowed |= cpus;
    if (const CpuSet beyond = *listed & ~allowed; beyond.any()) {
        throw SettingError(fmt::format("{} names CPU {}, but the job may use only {} on this node", list.describe(),
                                       describe(beyond), describe(allowed)));
    }
    const CpuSet& own = node[static_cast<std::size_t>(local_rank)];
    const CpuSet usable = *listed & own;
    if (usable.none()) {
        throw SettingError(fmt::format("{} has none of the CPUs that a rank is bound to, which are {}", list.describe(),
                                       describe(own)));
    }
    const auto sharers = static_cast<std::size_t>(std::ranges::count(node, own));
    const auto position = static_cast<std::size_t>(std::count(node.begin(), node.begin() + local_rank, own));
    const std::size_t first = position * usable.count() / sharers;
    const std::size_t end = std::max(first + 1, (position + 1) * usable.count() / sharers);
    CpuSet part;
    for (std::size_t cpu = 0, seen = 0; seen < end; ++cpu) {
        if (usable[cpu] && seen++ >= first) part.set(cpu);
    }
    return part;
}

}  // namespace

Placement::Placement(const params::Registry& parameters, std::span<const CpuSet> node, int local_rank,
                     const CpuShare& share)
    : workers_(share.cpus) {
    const CpuSet& own = node[static_cast<std::size_t>(local_rank)];
    if (!parameters["scheduler_cpus"].text.empty()) {
        cpus_ = part_of_list(parameters.at("scheduler_cpus"), node, local_rank);
        workers_ = static_cast<int>(cpus_->count());
    } else if (share.exclusive && static_cast<std::size_t>(share.cpus) == own.count()) {
        cpus_ = own;
    }
    if (const params::Value& asked = parameters["scheduler_workers"]; asked.is_set)
        workers_ = static_cast<int>(asked.integer);
}

unsigned Placement::cpu_of(int worker) {
    if (order_.empty()) order_ = machine_.emplace(cpus_.value()).spread();
    return order_[static_cast<std::size_t>(worker) % order_.size()];
}

void Placement::bind_worker(int index) {
    if (!cpus_) return;
    const std::scoped_lock lock(mutex_);
    const unsigned cpu = cpu_of(index);
    machine_.value().bind_thread(cpu);
}

int Placement::worker_distance(int first, int second) {
    if (!cpus_) return 0;
    const std::scoped_lock lock(mutex_);
    const unsigned cpu = cpu_of(first);
    return machine_.value().distance(cpu, cpu_of(second));
}

}  // namespace tenon::base
