// Machines that lack what a desktop has.
#include "test/support/command.hpp"

namespace tenon::test {
namespace {

using BareMachine = CommandTest;

TEST_F(BareMachine, AUserWithNoHomeAndNoEntryInPasswdRunsAJob) {
    const Words nameless = {"unshare", "--user", "--map-user=54329", "--map-group=54329", "env", "-u", "HOME"};
    if (run(nameless + Words{"true"}).status != 0) GTEST_SKIP() << "it needs a user namespace";
    EXPECT_THAT(run(nameless + job(1) + Words{"sh", "-c", R"(echo "${HOME-none}"; exec "$0" hello)", built::scenario}),
                prints("none\n0 of 1\n"));
}

TEST_F(BareMachine, TheDefaultHeapFitsATightLimitOnAddressSpace) {
    if (is_sanitized) GTEST_SKIP() << "a sanitizer reserves terabytes";
    for (const std::string kib : {"400000", "500000", "700000", "1000000"}) {
        for (const int ranks : {2, 5}) {
            EXPECT_THAT(in_shell("ulimit -v " + kib + R"(; exec "$@")", job(ranks) + Words{built::scenario, "hello"}),
                        prints(says("0 of ")))
                << kib;
        }
    }
}

}  // namespace
}  // namespace tenon::test
