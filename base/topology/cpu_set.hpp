// Sets of CPUs, and how the ranks of a node share them.
#pragma once

#include <sched.h>

#include <array>
#include <bitset>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tenon::base {

/// By the kernel's numbers. It is plain data, so it can lie in shared memory.
using CpuSet = std::bitset<4096>;

/// As sched_setaffinity takes it.
using KernelCpuSet = std::array<cpu_set_t, CpuSet().size() / CPU_SETSIZE>;
KernelCpuSet for_kernel(const CpuSet& cpus);

/// Those that the calling thread may run on.
CpuSet allowed_cpus();

/// "0-3,8"
std::string describe(const CpuSet& cpus);

/// The reverse. Nothing if the text is no such list, or names a CPU that a CpuSet cannot hold.
std::optional<CpuSet> parse_cpus(std::string_view text);

struct CpuShare {
    int cpus;        ///< that this rank can count on; at least 1
    bool crowded;    ///< ranks outnumber the CPUs that they compete for
    bool exclusive;  ///< no other rank may run on its CPUs
};

/// `node` has the CPUs of each rank on the node. `quota` is what their cgroup allows them in all.
CpuShare share_of(const CpuSet& own, std::span<const CpuSet> node, std::optional<double> quota);

}  // namespace tenon::base
