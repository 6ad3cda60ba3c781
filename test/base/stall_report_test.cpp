#include "base/health/stall_report.hpp"

#include "test/support/expectations.hpp"
#include "test/support/property.hpp"
#include "utils/number_ranges.hpp"
#include "utils/text.hpp"

#include <set>

namespace tenon::base {
namespace {

std::string host_named(int rank) { return "node" + std::to_string(rank / 100); }

std::vector<RankStatus> all_in_call(int ranks, std::uint64_t call) {
    std::vector<RankStatus> statuses;
    for (int rank = 0; rank < ranks; ++rank) {
        RankStatus& one = statuses.emplace_back(RankStatus{rank, RankStatus::State::running, Activity::barrier, {}});
        one.wait_info.arrivals[3] = {7, call};
    }
    return statuses;
}

std::string report_of(int ranks, std::span<const RankStatus> statuses) {
    const UnfinishedCall call{7, 12, 12, "barrier 9", 2, std::make_shared<Group>(0, ranks)};
    return report_stall({0, ranks, std::chrono::seconds(30), describe(call), &call}, statuses, host_named);
}

TEST(StallReport, ARankThatIsAheadOrUnheardOfIsNotCalledMissing) {
    std::vector<RankStatus> statuses = all_in_call(4, 12);
    statuses[1].wait_info.arrivals[3].call = 13;
    statuses[2].wait_info.arrivals[3].call = 11;
    statuses.pop_back();
    EXPECT_THAT(
        report_of(4, statuses),
        test::says("30s in barrier 9 of the world team, round 2. Not arrived: rank 2.\n", "rank 3 on node0: unknown"));
    EXPECT_THAT(report_of(4, all_in_call(4, 12)), test::says("No rank is known to be missing"));
}

TEST(StallReport, ARankThatHasPolledForLongAndIsHeldNowPutsNoBlameOnAComponent) {
    using std::chrono::seconds;
    UnfinishedCall call{7, 12, 12, "allreduce 9", 0, std::make_shared<Group>(0, 2)};
    call.components = "coll acme";
    const Stall stall{0, 2, seconds(30), describe(call), &call, {}, "transport shm"};
    std::vector<RankStatus> statuses = all_in_call(2, 12);
    for (RankStatus& one : statuses) one.wait_info.waited = seconds(30);
    EXPECT_THAT(report_stall(stall, statuses, host_named), test::says("the fault is in coll acme"));
    statuses[1].since_poll = seconds(29);
    EXPECT_THAT(report_stall(stall, statuses, host_named), testing::AllOf(test::says("Rank 1 ", "reduction function"),
                                                                          testing::Not(test::says("the fault is in"))));
}

TEST(StallReport, ItStaysShortForAHugeJob) {
    std::vector<RankStatus> statuses = all_in_call(100'000, 12);
    for (std::size_t rank = 1; rank < statuses.size(); rank += 2) {
        statuses[rank].wait_info.arrivals = {};
        statuses[rank].wait_info.wait = decltype(WaitInfo::wait)::of("wait " + std::to_string(rank % 100));
    }
    const std::string report = report_of(100'000, statuses);
    EXPECT_THAT(report, test::says("Not arrived: ranks 1,3,5,", "and 49984 more"));
    EXPECT_LT(report.size(), 1500U);
}

RC_GTEST_PROP(StallReport, RangesNameExactlyTheRanks, (const std::vector<std::uint8_t>& drawn)) {
    const std::set ranks(drawn.begin(), drawn.end());
    const std::vector<int> given(ranks.begin(), ranks.end());
    std::vector<int> named;
    for (const std::string& range : utils::split(utils::as_ranges(given), ',')) {
        const std::vector<std::string> ends = utils::split(range, '-');
        if (!named.empty()) RC_ASSERT(named.back() + 1 < std::stoi(ends.front()));
        for (int rank = std::stoi(ends.front()); rank <= std::stoi(ends.back()); ++rank) named.push_back(rank);
    }
    RC_ASSERT(named == given);
}

}  // namespace
}  // namespace tenon::base
