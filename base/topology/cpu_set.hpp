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

/// Indexed by the kernel's CPU numbers. It is plain data, so it can be stored in shared memory.
using CpuSet = std::bitset<4096>;

/// The form that sched_setaffinity takes.
using KernelCpuSet = std::array<cpu_set_t, CpuSet().size() / CPU_SETSIZE>;
KernelCpuSet for_kernel(const CpuSet& cpus);

/// The CPUs that the calling thread may run on.
CpuSet allowed_cpus();

/// Formats the set as a list of ranges, such as "0-3,8".
std::string describe(const CpuSet& cpus);

/// Parses such a list. Returns nothing if the text is malformed, or names a CPU that a CpuSet cannot hold.
std::optional<CpuSet> parse_cpus(std::string_view text);

/// One rank's share of its node's CPUs.
struct CpuShare {
    int cpus;             ///< how many CPUs the rank can count on; at least 1
    bool oversubscribed;  ///< the ranks outnumber the CPUs that they compete for
    bool exclusive;       ///< no other rank may run on this rank's CPUs
};

/// `node` holds the CPU set of each rank on the node. `quota` is the number of CPUs that their cgroup allows in total.
CpuShare share_of(const CpuSet& own, std::span<const CpuSet> node, std::optional<double> quota);

}  // namespace tenon::base
