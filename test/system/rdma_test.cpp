// Jobs on machines with cards that exist only in a private /sys, and in test/programs/fabric_stub.cpp. UCX finds no
// device on them. test/cluster/rdma.sh has the tests on real verbs.
#include "test/support/command.hpp"
#include "test/support/fake_cards.hpp"

#include <filesystem>

namespace tenon::test {
namespace {

bool is_transport_built(const std::string& name) {
    return std::filesystem::exists(built::components + "/tenon_transport_" + name + ".so");
}

class StubbedCards : public CommandTest {
protected:
    void SetUp() override {
        if (is_sanitized) GTEST_SKIP() << "a sanitizer must be loaded first";
        if (!is_transport_built("ofi") || !is_transport_built("ucx")) GTEST_SKIP() << "it takes ofi and ucx";
        const std::optional<Words> prefix = unshared("nm", "PATH=$PATH:/usr/sbin:/sbin ip link set lo up");
        if (!prefix) GTEST_SKIP() << "it takes namespaces";
        isolated = *prefix;
        for (const FakeCards* one : {&machine, &bare}) {
            // The rest of /dev and the interfaces stay within reach through links.
            const std::string script =
                R"(mkdir "$0/real" "$0/sys/class/net" && cp -a /sys/class/net/lo "$0/sys/class/net" &&
                for file in null zero urandom shm; do ln -s "$0/real/$file" "$0/dev"; done)";
            ASSERT_THAT(run({"sh", "-c", script, one->root()}), prints(""));
        }
        environment["TENON_MCA_transport"] = "^shm";
    }

    /// Runs a scenario on `machine`. The rank `rank_without_cards` sees `bare` instead.
    [[nodiscard]] Result on_cards(const Words& arguments = {"show-libraries"}, int ranks = 2,
                                  int rank_without_cards = -1) const {
        const std::string script = R"(root=$1; [ "$PMIX_RANK" != "$3" ] || root=$2
            mount --rbind /dev "$root/real"; mount --bind "$root/sys/class" /sys/class; mount --bind "$root/dev" /dev
            export LD_PRELOAD="$4"; shift 4; exec "$@")";
        for (int rank = 0; rank < ranks; ++rank) scratch.write("fabric." + std::to_string(rank), "");
        return run(isolated + job(ranks) +
                   Words{"unshare", "-m", "sh", "-ec", script, "sh", machine.root(), bare.root(),
                         std::to_string(rank_without_cards), built::tests + "/fabric_stub.so", built::scenario} +
                   arguments);
    }

    [[nodiscard]] std::string calls_of(int rank) const { return read(scratch / ("fabric." + std::to_string(rank))); }

    void add_infiniband() {
        machine.add_port("mlx5_0", 1, "InfiniBand", "ib0");
        environment["FABRIC_STUB"] = "verbs;ofi_rxm/IB/mlx5_0";
    }

    static testing::Matcher<const std::string&> uses(const std::string& transport) {
        return testing::StartsWith(transport + ' ');
    }
    static testing::Matcher<const std::string&> tcp_alone() {
        return testing::AllOf(uses("tcp"), testing::Not(says("lib")));
    }

    const FakeCards machine{scratch / "machine"};
    const FakeCards bare{scratch / "bare"};
    Words isolated;
};

TEST_F(StubbedCards, WithoutOneNoLibraryIsLoaded) { EXPECT_THAT(on_cards(), prints(tcp_alone())); }

TEST_F(StubbedCards, SettingsThatLeaveOnlyTcpPassOverThemWithoutAWord) {
    add_infiniband();
    environment["TENON_MCA_transport"] = "tcp";
    EXPECT_THAT(on_cards(), prints(tcp_alone()));
    environment["TENON_MCA_transport"] = "^shm";
    environment["FI_PROVIDER"] = "tcp;ofi_rxm";
    environment["UCX_TLS"] = "tcp,sm,self";
    EXPECT_THAT(on_cards(), prints(tcp_alone()));
    environment.erase("UCX_TLS");
    environment["UCX_NET_DEVICES"] = "lo";
    EXPECT_THAT(on_cards(), prints(tcp_alone()));
}

TEST_F(StubbedCards, OneThatIsOutOfTheRanksReachIsNamedIfTheJobNeedsANetworkAndThePortIsActive) {
    add_infiniband();
    environment["TENON_MCA_transport_if_include"] = "lo";
    EXPECT_THAT(on_cards(), exits(0, tcp_alone(), one_line("cannot use RDMA", "mlx5_0 is on none of the allowed")));
    environment.erase("TENON_MCA_transport_if_include");
    machine.write("sys/class/infiniband/mlx5_0/ports/1/state", "1: DOWN");
    EXPECT_THAT(on_cards(), prints(tcp_alone()));
    std::filesystem::remove(machine.root() / "dev/infiniband/uverbs-mlx5_0");
    EXPECT_THAT(on_cards(), exits(0, tcp_alone(), one_line("cannot use RDMA", "mlx5_0 needs /dev/infiniband/")));
    environment.erase("TENON_MCA_transport");
    EXPECT_THAT(on_cards(), prints(uses("shm")));
}

TEST_F(StubbedCards, OneThatHasNoInterfaceIsUsedWhicheverIsNamed) {
    machine.add_efa("rdmap0s6");
    environment["FABRIC_STUB"] = "efa/efa/rdmap0s6-rdm";
    environment["TENON_MCA_transport_if_include"] = "lo";
    EXPECT_THAT(on_cards(), prints(uses("ofi")));
}

TEST_F(StubbedCards, WhatIsNamedAndIsNotTcpIsTriedWithoutOne) {
    environment["FI_PROVIDER"] = "shm";
    EXPECT_THAT(run(isolated + job(2) + Words{built::scenario, "show-libraries"}), prints(uses("ofi")));
    environment.erase("FI_PROVIDER");
    environment["UCX_NET_DEVICES"] = "mlx5_9:1";
    EXPECT_THAT(on_cards(), exits(0, uses("tcp"), one_line("cannot use RDMA", "ucx: ", "mlx5_9:1")));
}

TEST_F(StubbedCards, VerbsIsTheDefaultAndIsSizedForTheJob) {
    add_infiniband();
    environment["FABRIC_STUB"] = "psm3/IB/mlx5_0 ucx/ucx/mlx5_0 verbs;ofi_rxm/IB/mlx5_0";
    EXPECT_THAT(on_cards({"show-libraries"}, 3), prints(uses("ofi")));
    EXPECT_THAT(calls_of(2), says("open verbs;ofi_rxm/", "FI_UNIVERSE_SIZE=3\n", "FI_OFI_RXM_MSG_RX_SIZE=128\n",
                                  "FI_MR_CACHE_MAX_COUNT=0\n"));
    EXPECT_THAT(calls_of(2), testing::Not(testing::ContainsRegex("open psm3|open ucx|USE_SRX")));
}

TEST_F(StubbedCards, AQueueThatAllPeersShareIsNotCutToTheSizeForOne) {
    add_infiniband();
    environment["FI_OFI_RXM_USE_SRX"] = "1";
    EXPECT_THAT(on_cards({"show-libraries"}, 1), prints(uses("ofi")));
    EXPECT_THAT(calls_of(0), testing::AllOf(says("open verbs"), testing::Not(says("MSG_RX_SIZE"))));
}

TEST_F(StubbedCards, IfAProviderFailsTheNextIsTried) {
    add_infiniband();
    environment["FABRIC_STUB"] += " verbs;ofi_rxd/IB/mlx5_0-dgram psm3/IB/mlx5_0";
    environment["FABRIC_STUB_BROKEN"] = "verbs;ofi_rxm";
    EXPECT_THAT(on_cards(), prints(uses("ofi")));
    EXPECT_THAT(calls_of(0), testing::AllOf(says("open verbs;ofi_rxm/", "open psm3/"), testing::Not(says("ofi_rxd"))));
}

TEST_F(StubbedCards, OneThatFailsIsTriedUnderUcxAndThenTheJobSaysOnceWhyItIsOnTcp) {
    add_infiniband();
    environment["FABRIC_STUB_BROKEN"] = "verbs;ofi_rxm";
    const std::string cause = "ofi: verbs;ofi_rxm on mlx5_0: fi_domain: Input/output error";
    EXPECT_THAT(on_cards({"show-libraries"}, 3),
                exits(0, uses("tcp"), one_line("cannot use RDMA", "'tcp'", cause, "ucx: ", "mlx5_0:1")));
    environment["TENON_MCA_transport"] = "ofi";
    EXPECT_THAT(on_cards(), exits(0, "ofi interval libfabric\n", one_line("'ofi' over TCP", cause)));
    environment["TENON_MCA_transport"] = "ucx";
    EXPECT_THAT(on_cards(), exits(0, "ucx interval libucp\n", one_line("'ucx' over TCP", "mlx5_0:1")));
}

TEST_F(StubbedCards, IfOneRankHasNoneAllUseTcpAndTheJobSaysSoOnce) {
    add_infiniband();
    EXPECT_THAT(on_cards({"show-libraries"}, 3, 0),
                exits(0, tcp_alone(), one_line("ofi: the node has no usable RDMA card")));
    const auto blames_rank_two = one_line("ofi: on rank 2, the node has no usable RDMA card");
    EXPECT_THAT(on_cards({"show-libraries"}, 3, 2), exits(0, uses("tcp"), blames_rank_two));
    environment["TENON_MCA_transport"] = "ofi";
    EXPECT_THAT(on_cards({"show-libraries"}, 3, 2), exits(0, uses("ofi"), blames_rank_two));
}

TEST_F(StubbedCards, RanksShareOutTheCardsOfOneNetwork) {
    add_infiniband();
    machine.add_port("mlx5_1", 1, "InfiniBand", "ib1");
    environment["FABRIC_STUB"] += " verbs;ofi_rxm/IB/mlx5_1";
    EXPECT_THAT(on_cards(), prints(uses("ofi")));
    EXPECT_THAT(calls_of(0), says("/mlx5_0\n"));
    EXPECT_THAT(calls_of(1), says("/mlx5_1\n"));
}

TEST_F(StubbedCards, TheSecondLinkTakesTheSecondCardAndNotTheFirstOverXrc) {
    add_infiniband();
    machine.add_port("mlx5_1", 1, "InfiniBand", "ib1");
    environment["FABRIC_STUB"] += " verbs;ofi_rxm/IB/mlx5_0-xrc verbs;ofi_rxm/IB/mlx5_1";
    environment["TENON_MCA_transport_links"] = "2";
    EXPECT_THAT(on_cards({"show-libraries"}, 1), prints(uses("ofi")));
    EXPECT_THAT(calls_of(0), testing::AllOf(says("/mlx5_0\n", "/mlx5_1\n"), testing::Not(says("xrc"))));
}

TEST_F(StubbedCards, APutOnVerbsIsReadBack) {
    add_infiniband();
    environment["TENON_MCA_transport_small_size"] = "0";
    EXPECT_THAT(on_cards({"access-once", "put"}), prints(""));
    EXPECT_THAT(calls_of(0), says("write 8\nread 1\n"));
}

TEST_F(StubbedCards, EfaGetsItsFullProtocolWithRdmaAndForksButNoSharedMemory) {
    machine.add_efa("rdmap0s6");
    environment["FABRIC_STUB"] = "efa/efa-direct/rdmap0s6-rdm efa/efa/rdmap0s6-rdm";
    EXPECT_THAT(on_cards(), prints(uses("ofi")));
    EXPECT_THAT(calls_of(0),
                says("version 1.18\n", "FI_EFA_FORK_SAFE=1\n", "open efa/efa/rdmap0s6-rdm\nremote only\n"));
    EXPECT_THAT(calls_of(0), testing::Not(says("efa-direct")));
}

TEST_F(StubbedCards, SlingshotKeepsLibfabricsCacheAndNamesAMissingKey) {
    machine.add_cxi("cxi0", "hsn0");
    environment["FABRIC_STUB"] = "cxi/cxi/cxi0";
    EXPECT_THAT(on_cards(), exits(0, uses("tcp"), one_line("cxi on cxi0", "SLINGSHOT_VNIS")));
    environment["SLINGSHOT_VNIS"] = "7";
    EXPECT_THAT(on_cards(), prints(uses("ofi")));
    EXPECT_THAT(calls_of(0),
                testing::AllOf(says("open cxi/", "FI_CXI_RX_MATCH_MODE=hybrid\n"), testing::Not(says("FI_MR_CACHE"))));
}

class NetworkLibrary : public CommandTest, public testing::WithParamInterface<std::string> {
protected:
    void SetUp() override {
        if (!is_transport_built(GetParam())) GTEST_SKIP() << "it is not built";
        environment["TENON_MCA_transport"] = GetParam();
        environment["TENON_MCA_transport_if_include"] = "lo";
    }
};

INSTANTIATE_TEST_SUITE_P(, NetworkLibrary, testing::Values("ofi", "ucx"));

// With the tree barrier, few ranks are connected to the last one before it runs out of files. The timeout is longer
// than the test waits.
TEST_P(NetworkLibrary, ARankThatCannotAcceptAConnectionNamesTheLimitOfOpenFiles) {
    if (is_sanitized) GTEST_SKIP() << "the sanitizer needs files of its own";
    environment["UCX_TLS"] = "tcp";
    const Result result = scenario(6, {"connect-without-files"},
                                   {"--mca", "barrier", "tree", "--mca", "transport_connect_timeout", "1h"});
    EXPECT_NE(result.status, 0) << result;
    EXPECT_THAT(result.output + result.errors, says("200 open files. Raise `ulimit -n`"));
}

TEST_P(NetworkLibrary, ItMakesNoFileThatARankWhichIsKilledCouldLeaveBehind) {
    EXPECT_THAT(scenario(2, {"show-mappings"}),
                prints(testing::AllOf(says("link_" + GetParam()), testing::Not(says("/dev/shm/")))));
}

}  // namespace
}  // namespace tenon::test
