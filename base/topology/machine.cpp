#include "base/topology/machine.hpp"

#include "utils/errno_text.hpp"
#include "utils/valgrind.hpp"

#include <tenon/error.hpp>

#include <hwloc.h>

#include <algorithm>
#include <set>
#include <utility>

namespace tenon::base {

Machine::Machine(const CpuSet& cpus) : Machine(cpus, nullptr) {}

Machine::Machine(const CpuSet& cpus, const char* description) : cpus_(cpus) {
    hwloc_topology_t topology = nullptr;
    if (hwloc_topology_init(&topology) != 0) throw Error("hwloc does not start: " + utils::errno_text());
    topology_.reset(topology, hwloc_topology_destroy);
    // Without this flag, hwloc binds the thread to every CPU in turn to query it, including the CPUs of other ranks.
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
    // This back end would print that it cannot work there.
    if (utils::is_under_valgrind())
        hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if ((description != nullptr && hwloc_topology_set_synthetic(topology, description) != 0) ||
        hwloc_topology_load(topology) != 0) {
        throw Error("hwloc cannot read the machine's topology: " + utils::errno_text());
    }
}

std::vector<std::vector<unsigned>> Machine::cores() const {
    std::vector<std::vector<unsigned>> cores;
    hwloc_obj_t last_core = nullptr;
    hwloc_obj_t cpu = nullptr;
    while ((cpu = hwloc_get_next_obj_by_type(topology(), HWLOC_OBJ_PU, cpu)) != nullptr) {
        if (cpu->os_index >= cpus_.size() || !cpus_[cpu->os_index]) continue;
        hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology(), HWLOC_OBJ_CORE, cpu);
        if (core == nullptr || core != last_core) cores.emplace_back();
        last_core = core;
        cores.back().push_back(cpu->os_index);
    }
    return cores;
}

std::vector<CpuSet> Machine::divide(int ranks) const {
    const auto count = static_cast<std::size_t>(ranks);
    std::vector<std::vector<unsigned>> units = cores();
    if (units.size() < count) {
        std::vector<std::vector<unsigned>> single_cpus;
        for (const std::vector<unsigned>& core : units) {
            for (const unsigned cpu : core) single_cpus.push_back({cpu});
        }
        units = std::move(single_cpus);
    }
    std::vector<CpuSet> shares(count, units.size() < count ? cpus_ : CpuSet());
    for (std::size_t unit = 0; units.size() >= count && unit < units.size(); ++unit) {
        for (const unsigned cpu : units[unit]) shares[unit * count / units.size()].set(cpu);
    }
    return shares;
}

std::vector<CpuSet> Machine::parts(Part part) const {
    const hwloc_obj_type_t type = part == Part::package ? HWLOC_OBJ_PACKAGE : HWLOC_OBJ_NUMANODE;
    std::vector<CpuSet> all;
    hwloc_obj_t last = nullptr;
    for (const std::vector<unsigned>& core : cores()) {
        hwloc_obj_t first = hwloc_get_pu_obj_by_os_index(topology(), core.front());
        hwloc_obj_t own = part == Part::core
                              ? first
                              : hwloc_get_next_obj_covering_cpuset_by_type(topology(), first->cpuset, type, nullptr);
        if (std::exchange(last, own) != own || all.empty()) all.emplace_back();
        for (const unsigned cpu : core) all.back().set(cpu);
    }
    if (all.empty()) throw Error("hwloc knows none of this process's CPUs");
    return all;
}

Machine Machine::restricted_to(const CpuSet& cpus) const {
    Machine part = *this;
    part.cpus_ = cpus;
    return part;
}

std::vector<CpuSet> Machine::deal(Part part, int ranks) const {
    const std::vector<CpuSet> all = parts(part);
    std::vector<CpuSet> shares(static_cast<std::size_t>(ranks));
    for (std::size_t rank = 0; rank < shares.size(); ++rank) shares[rank] = all[rank % all.size()];
    return shares;
}

std::vector<CpuSet> Machine::deal_threads(int ranks) const {
    const std::vector<unsigned> all = spread();
    std::vector<CpuSet> shares(static_cast<std::size_t>(ranks));
    for (std::size_t rank = 0; rank < shares.size(); ++rank) shares[rank].set(all[rank % all.size()]);
    return shares;
}

int Machine::package() const {
    std::set<int> packages;
    for (const std::vector<unsigned>& core : cores()) {
        hwloc_obj_t cpu = hwloc_get_pu_obj_by_os_index(topology(), core.front());
        const hwloc_obj* package = hwloc_get_ancestor_obj_by_type(topology(), HWLOC_OBJ_PACKAGE, cpu);
        packages.insert(package == nullptr ? -1 : static_cast<int>(package->logical_index));
    }
    return packages.size() == 1 ? *packages.begin() : -1;
}

std::vector<unsigned> Machine::spread() const {
    const std::vector<std::vector<unsigned>> all = cores();
    std::vector<unsigned> order;
    for (std::size_t thread = 0, before = 1; std::exchange(before, order.size()) != order.size(); ++thread) {
        for (const std::vector<unsigned>& core : all) {
            if (thread < core.size()) order.push_back(core[thread]);
        }
    }
    if (order.empty()) throw Error("hwloc knows none of this rank's CPUs");
    return order;
}

int Machine::distance(unsigned cpu, unsigned other) const {
    int levels = 0;
    for (hwloc_obj_t part = hwloc_get_pu_obj_by_os_index(topology(), cpu);
         part != nullptr && hwloc_bitmap_isset(part->cpuset, other) == 0; part = part->parent)
        ++levels;
    return levels;
}

void Machine::bind_thread(unsigned cpu) const {
    if (hwloc_set_cpubind(topology(), hwloc_get_pu_obj_by_os_index(topology(), cpu)->cpuset, HWLOC_CPUBIND_THREAD) !=
        0) {
        throw Error("cannot pin a thread: " + utils::errno_text());
    }
}

}  // namespace tenon::base
