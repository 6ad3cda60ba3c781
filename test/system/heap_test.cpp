// What the symmetric heap takes of the machine's memory, and what a child of fork() gets of it.
#include "test/system/on_transport.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;

const std::string mock_cgroups = "mount -t tmpfs none /sys/fs/cgroup";

class HeapOnTransport : public OnTransport {};

INSTANTIATE_TEST_SUITE_P(, HeapOnTransport, testing::Values("shm", "tcp", "ofi", "ucx"));

TEST_P(HeapOnTransport, AChildOfForkHasTheArraysAsTheyWereAndNothingElse) {
    EXPECT_THAT(scenario(2, {"fork-snapshot"}),
                exits(0, "child 0, parent intact\nchild 0, parent intact\n", testing::_));
}

TEST_P(HeapOnTransport, ALargeArrayHoldsOnlyThePagesThatAreTouched) {
    EXPECT_THAT(scenario(2, {"touch-a-corner"}), exits(0, testing::MatchesRegex("(-?[1-5]?[0-9]\n){2}"), testing::_));
}

TEST_P(HeapOnTransport, UntouchedPagesOfAnyRankCountAgainstAnAllocation) {
    const std::optional<Words> container = unshared("m", mock_cgroups);
    if (!container) GTEST_SKIP() << "it needs a mount namespace";
    const Result result = run(*container + job(2) + Words{built::scenario, "promise-memory"});
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_THAT(
        lines_of(result.output),
        ElementsAre(testing::ContainsRegex(R"(allocate 32 MiB.*cgroup \(80 MiB\), less 6[0-4].* not yet touched)"),
                    "32 MiB"));
}

using HeapLimits = CommandTest;

TEST_F(HeapLimits, PagesThatAChildSharesStillCountAsTouched) {
    const std::optional<Words> container = unshared("m", mock_cgroups);
    if (!container) GTEST_SKIP() << "it needs a mount namespace";
    const Words program = {built::scenario, "allocate-beside-child"};
    EXPECT_THAT(run(*container + job(1, {"--mca", "transport", "tcp"}) + program), prints("32 MiB\n"));
}

TEST_F(HeapLimits, AChildWithNoRoomForItsCopyHasNoArraysUnlessItMayReadItsParents) {
    const std::optional<Words> container = unshared("m", mock_cgroups);
    if (!container) GTEST_SKIP() << "it needs a mount namespace";
    const Words program = {built::scenario, "fork-without-room"};
    EXPECT_THAT(run(*container + job(1) + program),
                exits(0, "139 0 7\n", one_line("fork", "needs 9 MiB", "cgroup (4 MiB)", "memory_fork_copy")));
    EXPECT_THAT(run(*container + job(1, {"--mca", "memory_fork_copy", "false"}) + program), prints("7 0 7\n"));
}

TEST_F(HeapLimits, ALimitOfTheProcessIsNamedWithItsValue) {
    if (is_sanitized) GTEST_SKIP() << "a sanitizer needs all the address space";
    for (const auto& [limit, option] : {std::pair("--as", "-v"), std::pair("--fsize", "-f")}) {
        const Words limited = {"prlimit", limit + std::string("=2147483648")};
        const std::string name = std::string("`ulimit ") + option + "`";
        EXPECT_THAT(run(limited + job(2) + Words{built::scenario, "allocate", "1024"}), prints(says(name, "is 2 GiB")));
        const Result result = run(limited + job(2, {"--mca", "memory_limit", "4G"}) + Words{built::scenario, "hello"});
        EXPECT_NE(result.status, 0);
        EXPECT_THAT(result.output + result.errors, says(name + " is 2 GiB"));
    }
}

}  // namespace
}  // namespace tenon::test
