#include "base/tasks/placement.hpp"

#include "base/config/configure.hpp"
#include "test/support/expectations.hpp"
#include "test/support/property.hpp"

#include <tenon/error.hpp>

namespace tenon::base {
namespace {

using test::says;

/// "WORKERS on CPUS", or the error.
std::string place(const std::string& list, const std::vector<CpuSet>& node, int rank) {
    params::Registry parameters({{"scheduler_cpus", list, {params::Source::site_file, "site.conf:4"}}}, "");
    parameters.declare(runtime_parameters());
    try {
        const Placement placement(parameters, node, rank,
                                  share_of(node.at(static_cast<std::size_t>(rank)), node, std::nullopt));
        return std::to_string(placement.workers()) + " on " + describe(placement.cpus().value_or(0));
    } catch (const SettingError& error) {
        return error.what();
    }
}

TEST(Placement, WorkersArePinnedOnlyToCpusOfTheirOwn) {
    EXPECT_EQ(place("", {0x0f, 0xf0}, 1), "4 on 4-7");
    EXPECT_EQ(place("", {0xff, 0xff}, 1), "4 on ");
}

TEST(Placement, EachRankTakesItsPartOfAList) {
    EXPECT_EQ(place("1-2, 5 - 7", {0x0f, 0xf0}, 0), "2 on 1-2");
    EXPECT_EQ(place("1-2,5-7", {0x0f, 0xf0}, 1), "3 on 5-7");
    EXPECT_EQ(place("0-3", {0xff, 0xff}, 1), "2 on 2-3");
    EXPECT_EQ(place("3", {0xff, 0xff, 0xff}, 2), "1 on 3");
}

TEST(Placement, AListThatCannotHoldIsRefusedWithItsOrigin) {
    EXPECT_THAT(place("0-1", {0x0f, 0xf0}, 1), says("site.conf:4", "bound to", "4-7"));
    EXPECT_THAT(place("6-9", {0xff}, 0), says("CPU 8-9", "only 0-7"));
    for (const char* list : {"a", "1-", "-1", "3-1", "4096", "1-2-3", ",", "1 2"})
        EXPECT_THAT(place(list, {0xff}, 0), says("not a list")) << list;
}

RC_GTEST_PROP(CpuLists, AreReadAsTheyAreWritten, (std::uint64_t bits, std::uint8_t shift)) {
    const CpuSet cpus = CpuSet(bits | 1) << shift;
    RC_ASSERT(describe(parse_cpus(describe(cpus)).value_or(0)) == describe(cpus));
}

TEST(Machine, WorkersTakeWholeCoresFirstAndAreNearerTheMoreTheyShare) {
    const Machine machine(0xfe, "package:2 core:2 pu:2");
    EXPECT_THAT(machine.spread(), testing::ElementsAre(1, 2, 4, 6, 3, 5, 7));
    EXPECT_EQ(machine.distance(2, 2), 0);
    EXPECT_LT(machine.distance(2, 3), machine.distance(2, 1));
    EXPECT_LT(machine.distance(2, 1), machine.distance(2, 4));
}

}  // namespace
}  // namespace tenon::base
