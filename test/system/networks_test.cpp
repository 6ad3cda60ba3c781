#include "test/support/command.hpp"

#include <filesystem>

namespace tenon::test {
namespace {

using testing::_;

class EveryNetwork : public CommandTest, public testing::WithParamInterface<std::string> {
protected:
    void SetUp() override {
        if (!std::filesystem::exists(built::components + "/tenon_transport_" + GetParam() + ".so"))
            GTEST_SKIP() << "it is not built";
        environment["TENON_MCA_transport"] = GetParam();
        environment["FI_PROVIDER"] = "tcp";
        environment["UCX_TLS"] = "tcp";
    }
};

INSTANTIATE_TEST_SUITE_P(, EveryNetwork, testing::Values("ofi", "ucx"));

TEST_P(EveryNetwork, ItsLibraryIsLoadedOnlyWhenItIsNeeded) {
    EXPECT_THAT(scenario(2, {"show-libraries"}), prints(says(GetParam() + " interval lib")));
    EXPECT_THAT(scenario(2, {"show-libraries"}, {"--mca", "transport", "shm," + GetParam()}), prints("shm none \n"));
}

TEST_P(EveryNetwork, ItLeavesSignalsAloneAndSurvivesForksAndASecondRuntime) {
    EXPECT_THAT(scenario(2, {"signals"}), prints("unchanged\nunchanged\n"));
    EXPECT_THAT(scenario(2, {"fork"}), exits(0, "2\n2\n", _));
    environment["LSAN_OPTIONS"] += ":fast_unwind_on_malloc=0";  // to see that a leak is PMIx's
    EXPECT_THAT(scenario(2, {"twice"}), prints(_));
}

TEST_P(EveryNetwork, ARankThatIsBlockedUsesUnderFivePercentOfACpu) {
    if (is_sanitized) GTEST_SKIP() << "the sanitizer has costs of its own";
    EXPECT_THAT(scenario(2, {"idle"}), prints(testing::MatchesRegex("[0-4]\n")));
}

TEST_P(EveryNetwork, AWaitEndsWhenAPeerDies) {
    EXPECT_THAT(survivors_words({"fail", "kill", "barrier"}), one_line("PeerFailed 1: rank 1 on "));
}

TEST_P(EveryNetwork, ARendezvousRegistersThroughItsOwnRcache) {
    EXPECT_THAT(scenario(2, {"reuse-a-buffer"}), prints("4 1\n"));
    EXPECT_THAT(scenario(2, {"reuse-a-buffer"},
                         {"--mca", "rcache", "interval", "--mca", "transport_" + GetParam() + "_rcache", "none"}),
                prints("0 5\n"));
}

TEST_P(EveryNetwork, AnInterfaceThatIsNotThereIsNamed) {
    EXPECT_THAT(scenario(1, {"hello"}, {"--mca", "transport_if_include", "nowhere0"}),
                exits(2, says("'nowhere0'", "lo (127.0.0.1)"), _));
}

class Wire : public CommandTest {
protected:
    Wire() { environment["TENON_MCA_mca_component_path"] = built::modules; }
};

TEST_F(Wire, AnOrderWithAWrongNumberFailsTheJobAndNamesItsSender) {
    for (const auto& [operation, field, complaint] : {std::tuple("put", "offset", "outside the heap"),
                                                      {"put", "size", "cut short"},
                                                      {"put", "form", "unknown form"},
                                                      {"get", "size", "fits no packet"},
                                                      {"add", "offset", "outside the heap"},
                                                      {"add", "alignment", "does not exist"}}) {
        environment["GARBLE"] = field;
        const Result result =
            scenario(2, {"access-once", operation}, {"--mca", "transport", "garbled", "--mca", "memory_limit", "8G"});
        EXPECT_EQ(result.status, 1) << result;
        EXPECT_THAT(result.output + result.errors, says("rank 0 sent", complaint));
    }
}

TEST_F(Wire, ATransportsBlobIsMadeOnceByTheLauncherOrElseByRankZero) {
    const Words hello = {built::scenario, "hello"};
    environment["TENON_MCA_transport"] = "plain";
    environment["SHOW_BLOB"] = "1";
    EXPECT_THAT(run(job(2) + hello), exits(0, _, "made by rank none\nmade by rank none\n"));
    if (const std::optional<Words> launcher = mpirun(2)) {
        EXPECT_THAT(run(*launcher + hello), exits(0, _, "made by rank 0\nmade by rank 0\n"));
    }
}

TEST_F(Wire, PacketsWithoutTheJobsTokenAreDropped) {
    environment["STRAY"] = "1";
    EXPECT_THAT(scenario(2, {"access-once", "add"}, {"--mca", "transport", "strict"}),
                exits(0, "", says("not from this job")));
}

TEST_F(Wire, WhereChangesOfMemoryCannotBeSeenNothingIsCachedAndItSaysSo) {
    EXPECT_THAT(scenario(2, {"reuse-a-buffer", "blind"}, {"--mca", "transport", "strict"}),
                exits(0, "0 5\n", one_line("no registration is cached", "userfaultfd")));
}

}  // namespace
}  // namespace tenon::test
