#include "test/system/on_transport.hpp"

namespace tenon::test {
namespace {

using testing::_;

class EveryNetwork : public OnTransport {};

INSTANTIATE_TEST_SUITE_P(, EveryNetwork, testing::Values("tcp", "ofi", "ucx"));

class EveryLibrary : public EveryNetwork {};
INSTANTIATE_TEST_SUITE_P(, EveryLibrary, testing::Values("ofi", "ucx"));

TEST_P(EveryLibrary, ItsLibraryIsLoadedOnlyWhenItIsNeeded) {
    EXPECT_THAT(scenario(2, {"show-libraries"}), prints(says(GetParam() + " interval lib")));
    EXPECT_THAT(scenario(2, {"show-libraries"}, {"--mca", "transport", "shm," + GetParam()}), prints("shm none \n"));
}

TEST_P(EveryNetwork, ItLeavesSignalsAloneAndSurvivesForksAndASecondRuntime) {
    EXPECT_THAT(scenario(2, {"signals"}, {"--mca", "task_overflow_report", "false"}), prints("unchanged\nunchanged\n"));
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

TEST_P(EveryLibrary, ARendezvousRegistersThroughItsOwnRcache) {
    EXPECT_THAT(scenario(2, {"reuse-a-buffer"}), prints("4 1\n"));
    EXPECT_THAT(scenario(2, {"reuse-a-buffer"},
                         {"--mca", "rcache", "interval", "--mca", "transport_" + GetParam() + "_rcache", "none"}),
                prints("0 5\n"));
}

TEST_P(EveryNetwork, AnInterfaceThatIsNotThereIsNamed) {
    EXPECT_THAT(scenario(1, {"hello"}, {"--mca", "transport_if_include", "nowhere0"}),
                exits(2, says("'nowhere0'", "lo (127.0.0.1)"), _));
}

// The test uses the tree barrier, because with so few ranks the default barrier would connect all pairs before the rank
// stops.
TEST_P(EveryNetwork, ARankThatIsStoppedIsWaitedForByThoseThatConnectToIt) {
    EXPECT_THAT(scenario(8, {"add-to-stopped-ranks", "5", "5"},
                         {"--mca", "barrier", "tree", "--mca", "transport_connect_timeout", "3s"}),
                exits(0, "7\n", _));
}

/// Jobs on the hosts of test/cluster/hosts.sh.
class SeveralHosts : public EveryNetwork {
protected:
    void SetUp() override {
        EveryNetwork::SetUp();
        if (IsSkipped()) return;
        if (!mpirun(1) || run({hosts_script, "true"}).status != 0)
            GTEST_SKIP() << "it takes mpirun.openmpi and network namespaces";
        environment["TENON_MCA_transport"] = "shm," + GetParam();
        environment["OMPI_MCA_oob_tcp_if_include"] = environment["PRTE_MCA_prte_if_include"] = "eth0";
        environment["OMPI_MCA_plm_rsh_no_tree_spawn"] = environment["PRTE_MCA_plm_ssh_no_tree_spawn"] = "1";
    }

    [[nodiscard]] Result on_hosts(int ranks, const std::string& hosts, const Words& arguments,
                                  const Words& options = {}) const {
        const std::string with_agent = R"(OMPI_MCA_plm_rsh_agent=$agent PRTE_MCA_plm_ssh_agent=$agent exec "$@")";
        return run(Words{hosts_script, "sh", "-c", with_agent, "sh"} +
                   job(ranks, Words{"--hosts", hosts, "-x", "LD_LIBRARY_PATH"} + options) + Words{built::scenario} +
                   arguments);
    }

    const std::string hosts_script = TENON_SOURCE_DIR "/test/cluster/hosts.sh";
};

INSTANTIATE_TEST_SUITE_P(, SeveralHosts, testing::Values("tcp", "ofi", "ucx"));

class SeveralHostsOnALibrary : public SeveralHosts {};
INSTANTIATE_TEST_SUITE_P(, SeveralHostsOnALibrary, testing::Values("ofi", "ucx"));

TEST_P(SeveralHostsOnALibrary, AnArrayOfThisRankOrANeighbourStaysRegisteredExactlyUntilItIsFreed) {
    for (const char* owner : {"0", "1"})
        EXPECT_THAT(on_hosts(3, "h1:2,h2", {"forward-an-array", owner}), exits(0, "3 3\n", _)) << "rank " << owner;
}

// Rank 4 is stopped on h2, where the node agents keep running. Ranks 5 and 6 are the only ranks on h3, so stopping them
// also stops that host's failure detector.
TEST_P(SeveralHosts, StoppedRanksAreWaitedForEvenIfTheyHoldTheirHostsLifelines) {
    EXPECT_THAT(on_hosts(7, "h1:2,h2:3,h3:2", {"add-to-stopped-ranks", "7", "4", "5", "6"},
                         {"--mca", "transport_connect_timeout", "3s", "--mca", "lifeline_timeout", "3s"}),
                exits(0, "4\n4\n4\n", _));
}

TEST_P(SeveralHostsOnALibrary, ARankThatRunsButThatOnlyTheLifelinesReachFailsTheJob) {
    EXPECT_THAT(on_hosts(2, "h1,h2", {"hello"},
                         {"--mca", "transport_" + GetParam() + "_devices", "void0", "--mca",
                          "transport_connect_timeout", "200ms"}),
                exits(1, says("cannot reach rank", "no answer within"), _));
}

class Tcp : public CommandTest {
protected:
    Tcp() { environment["TENON_MCA_transport"] = "tcp"; }

    /// Each rank gets those options of `ulimit`.
    [[nodiscard]] Result all_pairs(int ranks, const std::string& limit) const {
        return run(job(ranks) + Words{"sh", "-c", "ulimit " + limit + " && exec \"$0\" all-pairs", built::scenario});
    }
};

TEST_F(Tcp, ManyRanksAllTalkToEachOtherBeyondTheSoftLimitOfOpenFiles) {
    const int ranks = is_sanitized ? 16 : 64;
    EXPECT_THAT(all_pairs(ranks, "-Sn " + std::to_string(16 + ranks / 2)),
                prints(std::to_string(ranks * ranks) + '\n'));
}

TEST_F(Tcp, TheHardLimitOfOpenFilesIsNamedAsTheCause) {
    if (is_sanitized) GTEST_SKIP() << "the sanitizer needs files of its own";
    environment["TENON_MCA_transport_links"] = "16";
    const Result result = all_pairs(4, "-n 48");
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_THAT(result.output + result.errors, says("Too many open files", "ulimit -Hn", "48"));
}

TEST_F(Tcp, ALateReceiverKeepsOnlyABoundedPartOfALongBroadcast) {
    if (is_sanitized) GTEST_SKIP() << "the sanitizer keeps memory that is freed";
    EXPECT_THAT(scenario(2, {"late-for-broadcast"}, {"--mca", "coll", "ring"}),
                prints(testing::MatchesRegex("[0-3]\n")));
}

class Wire : public CommandTest {
protected:
    Wire() { environment["TENON_MCA_mca_component_path"] = built::modules; }
};

TEST_F(Wire, AnOrderWithAWrongNumberFailsTheJobAndNamesItsSender) {
    for (const auto& [operation, field, complaint] : {std::tuple("put", "offset", "outside the heap"),
                                                      {"put", "size", "cut short"},
                                                      {"put", "form", "unknown type"},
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

TEST_F(Wire, ARankOfAnotherReleaseIsRefusedByName) {
    std::string module = read(built::modules + "/tenon_transport_strict.so");
    for (std::size_t at = 0; (at = module.find("release ", at)) != std::string::npos;) module.replace(at, 7, "variant");
    scratch.write("other/tenon_transport_strict.so", module);
    const std::string script = R"([ "$PMIX_RANK" = 0 ] || export TENON_MCA_mca_component_path=other; exec "$@")";
    const Result result =
        run(job(2, {"--mca", "transport", "strict"}) + Words{"sh", "-c", script, "sh", built::scenario, "hello"});
    EXPECT_NE(result.status, 0);
    EXPECT_THAT(result.output + result.errors, says(" runs release ", " runs variant ", "All hosts need the same"));
}

TEST_F(Wire, PagesThatAreUnmappedAreUnpinnedWithNoFurtherCall) {
    EXPECT_THAT(scenario(2, {"unmap-a-sent-buffer"}, {"--mca", "transport", "strict"}), prints("freed\n"));
}

TEST_F(Wire, WhereChangesOfMemoryCannotBeSeenNothingIsCachedAndItSaysSo) {
    EXPECT_THAT(scenario(2, {"reuse-a-buffer", "blind"}, {"--mca", "transport", "strict"}),
                exits(0, "0 5\n", one_line("no registration is cached", "userfaultfd")));
}

}  // namespace
}  // namespace tenon::test
