#pragma once

#include "base/topology/cpu_set.hpp"

#include <cstdint>
#include <memory>
#include <vector>

struct hwloc_topology;

namespace tenon::base {

/// The hwloc topology of a machine, restricted to a set of CPUs. It is used to bind ranks and worker threads.
class Machine {
public:
    /// The part of this machine that `cpus` covers.
    explicit Machine(const CpuSet& cpus);

    /// A synthetic machine, described in hwloc's syntax: "package:2 core:4 pu:2".
    Machine(const CpuSet& cpus, const char* description);

    enum class Part : std::uint8_t { core, package, numa };

    /// The CPUs of each such part that has any.
    [[nodiscard]] std::vector<CpuSet> parts(Part part) const;

    /// The same machine, restricted to some of its CPUs.
    [[nodiscard]] Machine restricted_to(const CpuSet& cpus) const;

    [[nodiscard]] const CpuSet& cpus() const { return cpus_; }
    [[nodiscard]] hwloc_topology* topology() const { return topology_.get(); }

    /// Gives each rank an even share of adjacent CPUs, in whole cores if there are enough cores. With more ranks than
    /// CPUs, every rank gets all CPUs, so that the kernel can balance the load.
    [[nodiscard]] std::vector<CpuSet> divide(int ranks) const;

    /// These give each rank one part, or one hardware thread. They wrap around if there are more ranks than those.
    [[nodiscard]] std::vector<CpuSet> deal(Part part, int ranks) const;
    [[nodiscard]] std::vector<CpuSet> deal_threads(int ranks) const;

    /// The index of the package (socket) that holds all the CPUs, or -1 if there is no such package.
    [[nodiscard]] int package() const;

    /// The CPUs in the order in which workers are bound to them: the first hardware thread of every core, then the
    /// second.
    [[nodiscard]] std::vector<unsigned> spread() const;

    /// The number of topology levels from `cpu` up to the first object, such as a core or a cache, that also holds
    /// `other`.
    [[nodiscard]] int distance(unsigned cpu, unsigned other) const;

    /// Pins the calling thread.
    void bind_thread(unsigned cpu) const;

private:
    /// The CPUs of each core.
    [[nodiscard]] std::vector<std::vector<unsigned>> cores() const;

    std::shared_ptr<hwloc_topology> topology_;
    CpuSet cpus_;
};

}  // namespace tenon::base
