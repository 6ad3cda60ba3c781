#pragma once

#include "base/topology/machine.hpp"
#include "mca_params/registry.hpp"

#include <mutex>
#include <optional>
#include <vector>

namespace tenon::base {

/// How many workers a rank has, and on which CPUs.
class Placement {
public:
    /// `node` has the CPUs of each rank on the node, of which this is number `local_rank`. Throws SettingError.
    Placement(const params::Registry& parameters, std::span<const CpuSet> node, int local_rank, const CpuShare& share);

    [[nodiscard]] int workers() const { return workers_; }

    /// Nothing if the kernel is to place the workers.
    [[nodiscard]] const std::optional<CpuSet>& cpus() const { return cpus_; }

    /// As the host's services of these names.
    void bind_worker(int index);
    int worker_distance(int first, int second);

private:
    unsigned cpu_of(int worker);

    int workers_;
    std::optional<CpuSet> cpus_;
    std::mutex mutex_;
    std::optional<Machine> machine_;  // reading it takes milliseconds, which a job without tasks is spared
    std::vector<unsigned> order_;
};

}  // namespace tenon::base
