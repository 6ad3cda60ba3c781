// What every barrier and coll component must pass.
#include "test/api/job_test.hpp"
#include "tools/check/job_checks.hpp"

namespace tenon::test {
namespace {

class Conformance : public JobTest {
protected:
    static void expect_right_results(const Team& team, bool is_asynchronous) {
        const std::size_t most = (is_sanitized ? 60'000 : 400'000) / static_cast<std::size_t>(team.size());
        const auto cases = check::awkward_cases(team.size(), most, is_asynchronous ? 1 : 2);
        EXPECT_EQ(check::check_coll(team, cases, is_asynchronous), "");
    }
};

TEST_F(Conformance, TheComponentsThatWereAskedForAreInUse) {
    for (const char* framework : {"barrier", "coll"}) {
        EXPECT_THAT(world.selected(framework),
                    testing::AllOf(testing::StartsWith(runtime.parameter(framework)), testing::Ne("")));
        EXPECT_EQ(world.selected(framework), runtime.selected(framework));
    }
}

TEST_F(Conformance, NoRankLeavesABarrierBeforeAllHaveEntered) {
    EXPECT_EQ(check::check_barrier(world), "");
    EXPECT_EQ(check::check_barrier(world.split(rank % 3 == 1 ? 1 : 0, -rank)), "");
}

TEST_F(Conformance, BlockingCollectivesMatchASerialReference) { expect_right_results(world, false); }

TEST_F(Conformance, AsynchronousOnesDoOnATeamInAnotherOrder) { expect_right_results(world.split(0, -rank), true); }

}  // namespace
}  // namespace tenon::test
