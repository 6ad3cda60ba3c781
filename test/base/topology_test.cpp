#include "base/topology/limits.hpp"
#include "base/topology/machine.hpp"
#include "test/support/scratch.hpp"

#include <gmock/gmock.h>

namespace tenon::base {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

std::vector<std::string> divide(unsigned long long cpus, int ranks) {
    std::vector<std::string> shares;
    for (const CpuSet& share : Machine(cpus, "package:2 core:4 pu:2").divide(ranks)) shares.push_back(describe(share));
    return shares;
}

TEST(Binding, EachRankGetsAnEvenShareOfWholeCores) {
    EXPECT_THAT(divide(0xffff, 1), ElementsAre("0-15"));
    EXPECT_THAT(divide(0xffff, 2), ElementsAre("0-7", "8-15"));
    EXPECT_THAT(divide(0xffff, 3), ElementsAre("0-5", "6-11", "12-15"));
}

TEST(Binding, OnlyTheInheritedCpusAreShared) {
    EXPECT_THAT(divide(0xc0f0, 3), ElementsAre("4-5", "6-7", "14-15"));
    EXPECT_THAT(divide(0x00f0, 4), ElementsAre("4", "5", "6", "7"));
}

TEST(Binding, WithMoreRanksThanCpusEachRankGetsAllCpus) {
    EXPECT_THAT(divide(0b101, 3), ElementsAre("0,2", "0,2", "0,2"));
}

TEST(CpuShare, ARankIsOversubscribedWhenOtherRanksOrTheQuotaLeaveItLessThanOneCpu) {
    const auto share = [](const std::vector<CpuSet>& node, std::optional<double> quota) {
        return share_of(node[0], node, quota);
    };
    EXPECT_THAT(share({0x0f, 0xf0}, std::nullopt), FieldsAre(4, false, true));
    EXPECT_THAT(share({0xff, 0xff}, std::nullopt), FieldsAre(4, false, false));
    EXPECT_THAT(share({0x3, 0x3, 0x3}, std::nullopt), FieldsAre(1, true, false));
    EXPECT_THAT(share({0x1, 0x1, 0xfe}, std::nullopt), FieldsAre(1, true, false));
    EXPECT_THAT(share({0x0f, 0xf0}, 4.0), FieldsAre(2, false, true));
    EXPECT_THAT(share({0x0f, 0xf0}, 1.5), FieldsAre(1, true, true));
}

TEST(Limits, TheTightestAncestorOfAVersion2CgroupCounts) {
    const test::Scratch root;
    root.write("proc/self/cgroup", "0::/job/step\n");
    root.write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 4000 kB\nSwapFree: 96 kB\n");
    root.write("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
    root.write("sys/fs/cgroup/job/step/memory.max", "max\n");
    EXPECT_EQ(cpu_quota(root.path()), std::nullopt);
    EXPECT_THAT(memory_room(root.path()), FieldsAre(4096 * 1024, "the machine's memory (8.789 MiB)"));

    root.write("sys/fs/cgroup/job/cpu.max", "150000 100000\n");
    root.write("sys/fs/cgroup/job/memory.max", "1000\n");
    root.write("sys/fs/cgroup/job/memory.current", "900\n");
    root.write("sys/fs/cgroup/job/memory.stat", "anon 600\ninactive_file 200\nactive_file 100\n");
    EXPECT_EQ(cpu_quota(root.path()), 1.5);
    const std::uint64_t group = cpu_quota_group(root.path());
    root.write("proc/self/cgroup", "0::/job/other\n");
    EXPECT_EQ(cpu_quota_group(root.path()), group);
    root.write("sys/fs/cgroup/job/other/cpu.max", "100000 100000\n");
    EXPECT_NE(cpu_quota_group(root.path()), group);
    EXPECT_THAT(memory_room(root.path()), FieldsAre(400, testing::HasSubstr("cgroup (1000 bytes)")));
}

TEST(Limits, TheKernelsReclaimableCachesLeaveRoom) {
    const test::Scratch root;
    root.write("proc/self/cgroup", "0::/\n");
    root.write("sys/fs/cgroup/memory.max", "1000\n");
    root.write("sys/fs/cgroup/memory.current", "1000\n");
    root.write("sys/fs/cgroup/memory.stat", "slab_unreclaimable 50\nslab_reclaimable 200\n");
    EXPECT_EQ(memory_room(root.path()).bytes, 200U);
}

TEST(Limits, ABudgetReadsTheRoomAgainOnlyWhenItsAllowanceIsSpentOrOld) {
    const test::Scratch root;
    const auto leave_room = [&](int bytes) { root.write("sys/fs/cgroup/memory.max", std::to_string(bytes)); };
    root.write("proc/self/cgroup", "0::/\n");
    MemoryBudget budget(root.path());
    const MemoryBudget::Clock::time_point now = MemoryBudget::Clock::now();
    const auto is_granted = [&](std::uint64_t size, MemoryBudget::Clock::time_point time) {
        return !budget.charge(size, 2, 4, time);
    };
    leave_room(1000);
    EXPECT_FALSE(is_granted(501, now));
    EXPECT_TRUE(is_granted(100, now));  // each of the four ranks may take 100 of the other 800
    leave_room(0);
    EXPECT_TRUE(is_granted(60, now));
    EXPECT_TRUE(is_granted(40, now));
    EXPECT_FALSE(is_granted(1, now));

    leave_room(1000);
    EXPECT_TRUE(is_granted(1, now));
    leave_room(0);
    EXPECT_FALSE(is_granted(1, now + MemoryBudget::lifetime));
}

TEST(Limits, Version1CgroupsAreReadToo) {
    const test::Scratch root;
    root.write("proc/self/cgroup", "4:memory:/a\n3:cpuset:/\n2:cpu,cpuacct:/b\n");
    root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    root.write("sys/fs/cgroup/cpu/b/cpu.cfs_quota_us", "50000\n");
    root.write("sys/fs/cgroup/cpu/b/cpu.cfs_period_us", "100000\n");
    root.write("sys/fs/cgroup/memory/a/memory.limit_in_bytes", "1000\n");
    root.write("sys/fs/cgroup/memory/a/memory.usage_in_bytes", "300\n");
    EXPECT_EQ(cpu_quota(root.path()), 0.5);
    EXPECT_EQ(memory_room(root.path()).bytes, 700U);
}

}  // namespace
}  // namespace tenon::base
