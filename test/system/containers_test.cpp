// Ranks of one host in namespaces of their own.
#include "test/support/containers.hpp"

#include <sched.h>

#include <filesystem>

namespace tenon::test {
namespace {

using testing::_;

class Containers : public ContainerTest {
protected:
    static bool is_built(const std::string& transport) {
        return std::filesystem::exists(built::components + "/tenon_transport_" + transport + ".so");
    }

    static auto uses_the_network() { return one_line("cannot share memory", "use the network", "/dev/shm"); }

    const Words show_nodes = {built::scenario, "show-nodes"};
};

TEST_F(Containers, RanksThatAreAllApartUseTheNetworkAndItSaysSoOnce) {
    EXPECT_THAT(run(contained_job(3) + show_nodes), exits(0, "012\n", uses_the_network()));
    EXPECT_THAT(run(contained_job(2, {"--mca", "memory_backing", "file"}) + show_nodes),
                exits(0, "01\n", uses_the_network()));
    EXPECT_THAT(run(network + job(2) + container("-t tmpfs -o ro none") + show_nodes),
                exits(0, "01\n", uses_the_network()));
}

TEST_F(Containers, EveryNetworkServesThem) {
    for (const std::string transport : {"tcp", "ofi", "ucx"}) {
        if (!is_built(transport)) continue;
        EXPECT_THAT(run(contained_job(2, {"--mca", "transport", transport}) + show_nodes), prints("01\n")) << transport;
    }
}

TEST_F(Containers, TheyMayUseTheHostsOneAddress) {
    const Words with_interface = {"sh", "-ec",
                                  R"(PATH=$PATH:/usr/sbin:/sbin; ip link add eth0 up type veth peer name far0
        ip link set far0 up; ip address add 10.77.0.1/24 dev eth0; exec "$@")",
                                  "sh"};
    if (run(network + with_interface + Words{"true"}).status != 0) GTEST_SKIP() << "it needs a veth device";
    EXPECT_THAT(
        run(network + with_interface + job(2, {"--mca", "transport_if_include", "eth0"}) + container() + show_nodes),
        exits(0, "01\n", uses_the_network()));
}

TEST_F(Containers, RanksThatCanShareMemoryStayOneNode) {
    environment["TENON_MCA_transport_shm_single_copy"] = "false";
    const Words folders = {scratch.folder("shm0"), scratch.folder("shm1")};
    EXPECT_THAT(run(network + job(4) + container("--bind shm$((PMIX_RANK % 2))") + show_nodes),
                exits(0, "0101\n", uses_the_network()));
    for (const std::string& folder : folders) EXPECT_TRUE(std::filesystem::is_empty(folder));

    EXPECT_THAT(run(network + job(1) + show_nodes + Words{":", "-n", "1"} + container() + show_nodes +
                    Words{":", "-n", "2"} + show_nodes),
                exits(0, "0100\n", uses_the_network()));
    EXPECT_THAT(run(network + job(2) + container("--bind shm0") + show_nodes), prints("00\n"));
}

TEST_F(Containers, NoRankAttachesToAProcessIdOfAnotherNamespace) {
    std::ignore = scratch.folder("shm");
    const Words large = {built::scenario, "large-messages", "3000000", "-"};
    const Words with_more_processes = {"sh", "-c", R"(env true; env true; env true; env true; "$@"; exit)", "sh"};
    EXPECT_THAT(run(network + job(1) + container("--bind shm") + large + Words{":", "-n", "1"} +
                    container("--bind shm") + with_more_processes + large),
                exits(0, "3 whole\n3 whole\n", one_line("different process namespaces")));
}

TEST_F(Containers, WithoutANetworkTransportTheErrorNamesTheCause) {
    EXPECT_THAT(run(contained_job(2, {"--mca", "transport", "shm"}) + show_nodes),
                exits(2, says("cannot share memory", "spans 2 nodes"), _));
}

class RootlessContainers : public Containers {
protected:
    void SetUp() override {
        Containers::SetUp();
        if (!IsSkipped() && run(network + as_1234 + as_root + Words{"true"}).status != 0)
            GTEST_SKIP() << "it needs user namespaces";
    }

    const Words as_1234 = {"unshare", "--map-user=1234", "--map-group=1234"};
    const Words as_root = {"unshare", "-Ur"};
};

TEST_F(RootlessContainers, RanksWithOtherIdsThanTheLaunchersShareMemory) {
    EXPECT_THAT(run(network + job(2) + as_1234 + show_nodes), prints("00\n"));
    EXPECT_THAT(run(network + as_1234 + job(2) + as_root + Words{built::scenario, "large-messages", "3000000", "-"}),
                exits(0, "3 whole\n3 whole\n", one_line("cross-memory attach does not work")));
}

TEST_F(RootlessContainers, RanksWithNamespacesOfEveryKindButTheNetworkCommunicate) {
    const Words apart = network + as_1234 + job(2) + Words{"unshare", "-Uri"};
    EXPECT_THAT(run(apart + container() + show_nodes), exits(0, "01\n", uses_the_network()));
    std::ignore = scratch.folder("shm");
    EXPECT_THAT(run(apart + container("--bind shm") + show_nodes), prints("00\n"));
}

TEST_F(RootlessContainers, TheLauncherMayBeTheFirstProcessOfOne) {
    EXPECT_THAT(run(network + as_1234 + Words{"unshare", "-Urpf", "--mount-proc"} + job(2) + show_nodes),
                prints("00\n"));
}

TEST_F(RootlessContainers, AUserIdThatTheLauncherRefusesIsNamed) {
    environment["PMIX_MCA_psec"] = "native";         // as with other launchers
    environment["ASAN_OPTIONS"] = "detect_leaks=0";  // PMIx cannot be finalized after this failure
    EXPECT_THAT(run(network + job(1) + as_1234 + show_nodes), exits(1, says("user id 1234", "0 outside"), _));
}

// The process shows the launcher's id, or none, so only the kernel can tell.
TEST_F(RootlessContainers, AnotherUsersProcessMayNotJoin) {
    const Words stranger = {"setpriv", "--reuid=54329", "--regid=54329", "--clear-groups"};
    ASSERT_EQ(run({"chmod", "-R", "a+rX", scratch.path()}).status, 0);
    if (run(stranger + as_root + Words{built::scenario, "hello"}).status != 0)
        GTEST_SKIP() << "it needs another user, who may run the build";
    environment["ASAN_OPTIONS"] = "detect_leaks=0";
    environment["TENON_MCA_startup_timeout"] = "30s";
    for (const Words& claim : {Words{"env", "PMIX_MCA_psec=native"}, Words{}}) {
        EXPECT_THAT(run(network + job(1) + stranger + as_root + claim + Words{built::scenario, "hello"}),
                    exits(1, testing::Not(says("0 of 1")), says("user 54329 may not join the job")));
    }
}

TEST_F(Containers, TheyShareOutTheCpusOfTheWholeHost) {
    const Words one_cpu = {"taskset", "-c", std::to_string(::sched_getcpu())};
    EXPECT_THAT(run(one_cpu + contained_job(2) + Words{built::scenario, "show", "mca_explain=1"}).errors,
                says("on this node: 1 (more than its CPUs"));
    const Words workers = {built::scenario, "workers"};
    const Words unbound = {"--bind-to", "none"};
    EXPECT_EQ(run(contained_job(2, unbound) + workers).output, run(job(2, unbound) + workers).output);
}

// A shell around each rank hides the death from the launcher, and keeps the container alive.
TEST_F(Containers, ADeathIsNoticedInTheOthersEvenIfAChildOfTheRankLivesOn) {
    const Words hiding = {"sh", "-c", R"("$@" >>said 2>/dev/null; until [ -s said ]; do sleep 0.01; done)", "sh"};
    std::ignore = run(contained_job(2) + hiding + Words{built::scenario, "leave-an-orphan"});
    EXPECT_THAT(read(scratch / "said"), one_line("rank 1 on ", "has ended without shutting Tenon down"));
}

TEST_F(Containers, TheyMayHaveRuntimesAndProgramsInTurn) {
    const Words in_turn = {"sh", "-c", R"("$0" twice >/dev/null && "$0" show-nodes)", built::scenario};
    environment["ASAN_OPTIONS"] = "detect_leaks=0";  // PMIx leaks at each start-up
    EXPECT_THAT(run(contained_job(3) + in_turn), exits(0, "012\n", _));
}

TEST_F(Containers, TheLauncherSeesWhatEachWaitsFor) {
    Process launcher = start(contained_job(2) + Words{built::scenario, "straggle", "barrier", "1"});
    ASSERT_TRUE(eventually([&] { return lines_of(launcher.output()).size() == 2; }));
    const Words ps = {"nsenter", "-t", std::to_string(launcher.id()), "-n", built::tenon, "ps"};
    if (run(ps).status != 0) GTEST_SKIP() << "it needs to enter the job's network";
    EXPECT_TRUE(eventually([&] { return run(ps).output.find("waiting   barrier 2") != std::string::npos; }));
}

}  // namespace
}  // namespace tenon::test
