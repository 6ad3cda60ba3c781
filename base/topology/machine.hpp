#pragma once

#include "base/topology/cpu_set.hpp"

#include <memory>
#include <vector>

struct hwloc_topology;

namespace tenon::base {

/// The machine as hwloc sees it.
class Machine {
public:
    /// Only the part that `cpus` covers.
    explicit Machine(const CpuSet& cpus);

    /// A machine that is not this one, in hwloc's synthetic form: "package:2 core:4 pu:2".
    Machine(const CpuSet& cpus, const char* description);

    [[nodiscard]] hwloc_topology* topology() const { return topology_.get(); }

    /// An even share for each rank, of CPUs that lie together, and of whole cores while there are enough. With more
    /// ranks than CPUs, each gets them all, so that the kernel can balance the load.
    [[nodiscard]] std::vector<CpuSet> divide(int ranks) const;

    /// One core for each rank, or one hardware thread. Ranks take them in turn when there are too few.
    [[nodiscard]] std::vector<CpuSet> deal_cores(int ranks) const;
    [[nodiscard]] std::vector<CpuSet> deal_threads(int ranks) const;

    /// The number of the package that holds all the CPUs, or -1 if none does.
    [[nodiscard]] int package() const;

    /// The CPUs in the order in which workers take them: different cores come before they share one.
    [[nodiscard]] std::vector<unsigned> spread() const;

    /// How many levels up from a CPU the first thing is that it shares with the other.
    [[nodiscard]] int distance(unsigned cpu, unsigned other) const;

    /// Pins the calling thread.
    void bind_thread(unsigned cpu) const;

private:
    struct Closer {
        void operator()(hwloc_topology* topology) const noexcept;
    };

    /// The CPUs of each core.
    [[nodiscard]] std::vector<std::vector<unsigned>> cores() const;

    std::unique_ptr<hwloc_topology, Closer> topology_;
    CpuSet cpus_;
};

}  // namespace tenon::base
