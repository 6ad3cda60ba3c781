#pragma once

#include "base/topology/machine.hpp"
#include "mca_params/registry.hpp"

#include <mutex>
#include <optional>
#include <span>
#include <vector>

namespace tenon::base {

/// Decides how many worker threads a rank has, and which CPUs they are bound to.
class Placement {
public:
    /// `node` holds the CPU set of each rank on the node, and `local_rank` is this rank's index in it. Throws
    /// SettingError.
    Placement(const params::Registry& parameters, std::span<const CpuSet> node, int local_rank, const CpuShare& share);

    [[nodiscard]] int workers() const { return workers_; }

    /// Empty if the workers are not bound, and the kernel places them.
    [[nodiscard]] const std::optional<CpuSet>& cpus() const { return cpus_; }

    /// These implement the host services of the same names, which schedulers call.
    void bind_worker(int index);
    int worker_distance(int first, int second);

private:
    unsigned cpu_of(int worker);

    int workers_;
    std::optional<CpuSet> cpus_;
    std::mutex mutex_;                // guards the two members below; no other lock of the runtime is taken under it
    std::optional<Machine> machine_;  // loaded on first use, because that takes milliseconds
    std::vector<unsigned> order_;     // the CPUs, in the order in which workers get them
};

}  // namespace tenon::base
