#include "components/common/network/cards.hpp"
#include "components/common/network/card_distance.hpp"
#include "test/support/fake_cards.hpp"
#include "test/support/scratch.hpp"

#include <gmock/gmock.h>

namespace tenon::network {
namespace {

class Cards : public testing::Test {
protected:
    void add_address(const char* interface, const char* address) {
        addresses.push_back({interface, Address::parse(address).value()});
    }

    std::vector<Card> chosen(const std::string& include = "", const std::string& exclude = "") {
        return choose_cards(list_cards(passed_over, machine.root()), addresses,
                            choose_interfaces(addresses, include, exclude, true), !include.empty());
    }

    static std::string text_of(const std::vector<Card>& cards) {
        std::string text;
        for (const Card& card : cards)
            text +=
                card.name + ':' + std::to_string(card.port) + (card.interface ? '@' + card.interface->name : "") + ' ';
        return text;
    }

    void place(const std::string& card, const char* cpus) const {
        machine.write("sys/class/infiniband/" + card + "/device/local_cpulist", cpus);
    }

    /// The order for a rank on `cpus`, of a machine with two packages of two NUMA nodes of four CPUs.
    std::string nearest_to(const char* cpus, std::size_t local_rank = 0) {
        std::vector<Card> cards = chosen();
        CardDistance distance("pack:2 numa:2 core:4 pu:1", cpus);
        prefer_nearest(cards, std::ref(distance), local_rank);
        return text_of(cards);
    }

    const test::Scratch scratch;
    const test::FakeCards machine{scratch.path()};
    std::vector<Interface> addresses;
    std::vector<std::string> passed_over;
};

TEST_F(Cards, AMachineOnEthernetHasNone) {
    add_address("eth0", "10.0.0.1/24");
    EXPECT_EQ(text_of(chosen()), "");
    EXPECT_THAT(passed_over, testing::IsEmpty());
}

TEST_F(Cards, APortThatIsDownOrLacksItsDeviceFileIsPassedOverWithTheReason) {
    for (const char* card : {"mlx5_0", "mlx5_1", "mlx5_2"}) machine.add_port(card, 1, "InfiniBand", "");
    machine.add_cxi("cxi0", "hsn0");
    machine.write("sys/class/infiniband/mlx5_0/ports/1/state", "2: INIT");
    machine.write("sys/class/cxi/cxi0/device/net/hsn0/operstate", "down");
    std::filesystem::remove(machine.root() / "dev/infiniband/uverbs-mlx5_1");
    EXPECT_EQ(text_of(chosen()), "mlx5_2:1 ");
    EXPECT_THAT(passed_over, testing::ElementsAre("mlx5_0:1 is not active",
                                                  testing::HasSubstr("uverbs-mlx5_1: No such"), "cxi0 is not active"));
}

TEST_F(Cards, AnInterfaceFindsItsCardThroughBondsAndVlans) {
    machine.add_port("mlx5_0", 1, "Ethernet", "eth0");
    machine.add_port("mlx5_bond_0", 1, "Ethernet", "eth1");
    machine.stack("bond0", "eth1");
    machine.stack("bond0.7", "bond0");
    add_address("eth0", "10.0.0.1/24");
    add_address("bond0", "10.0.1.1/24");
    add_address("bond0.7", "10.0.7.1/24");
    add_address("eth9", "10.0.9.1/24");
    EXPECT_EQ(text_of(chosen("bond0")), "mlx5_bond_0:1@bond0 ");
    EXPECT_EQ(text_of(chosen("10.0.7.0/24,eth0")), "mlx5_bond_0:1@bond0.7 mlx5_0:1@eth0 ");
    EXPECT_EQ(text_of(chosen("eth9")), "");
    EXPECT_EQ(text_of(chosen("", "bond*")), "mlx5_0:1@eth0 ");
}

TEST_F(Cards, EachPortOfAnInfinibandCardHasItsOwnInterface) {
    machine.add_port("mlx4_0", 1, "InfiniBand", "ib0");
    machine.add_port("mlx4_0", 2, "InfiniBand", "ib1");
    add_address("ib1", "10.1.0.1/16");
    add_address("ib0", "fe80::1/64");
    EXPECT_EQ(text_of(chosen("ib1")), "mlx4_0:2@ib1 ");
    EXPECT_EQ(text_of(chosen()), "mlx4_0:2@ib1 mlx4_0:1 ");
    EXPECT_EQ(text_of(chosen("", "ib1")), "mlx4_0:1 ");
}

TEST_F(Cards, OnlyRoceNeedsAnAddress) {
    machine.add_port("mlx5_0", 1, "Ethernet", "eth1");
    machine.add_efa("rdmap0s6");
    machine.add_cxi("cxi0", "hsn0");
    add_address("eth0", "10.0.0.1/24");
    const std::vector<Card> cards = chosen();
    ASSERT_EQ(text_of(cards), "rdmap0s6:1 cxi0:0 ");
    EXPECT_EQ(cards.front().driver, "efa");
    EXPECT_EQ(text_of(chosen("eth0")), "rdmap0s6:1 ");
}

TEST_F(Cards, TheFastestIsFirstUnlessTheUserGivesAnOrder) {
    machine.add_port("mlx5_0", 1, "Ethernet", "eth0");
    machine.add_port("mlx5_1", 1, "InfiniBand", "ib0");
    machine.write("sys/class/infiniband/mlx5_0/ports/1/rate", "25 Gb/sec (1X EDR)");
    add_address("eth0", "10.0.0.1/24");
    add_address("ib0", "10.1.0.1/16");
    EXPECT_EQ(text_of(chosen()), "mlx5_1:1@ib0 mlx5_0:1@eth0 ");
    EXPECT_EQ(text_of(chosen("eth0,ib0")), "mlx5_0:1@eth0 mlx5_1:1@ib0 ");
}

TEST_F(Cards, ARankTakesTheNearestAndRanksShareOutThoseThatAreEquallyNear) {
    for (const char* card : {"a", "b", "c"}) machine.add_port(card, 1, "InfiniBand", "");
    place("a", "0-3");
    place("b", "8-11");
    place("c", "8-11");
    EXPECT_EQ(nearest_to("1"), "a:1 b:1 c:1 ");
    EXPECT_EQ(nearest_to("5", 1), "a:1 c:1 b:1 ");
    EXPECT_EQ(nearest_to("9"), "b:1 c:1 a:1 ");
    EXPECT_EQ(nearest_to("15", 1), "c:1 b:1 a:1 ");
    EXPECT_EQ(nearest_to("0-15", 2), "c:1 a:1 b:1 ");
}

TEST_F(Cards, NearnessNeverMovesALinkToAnotherSubnetUnlessTheFabricIsRouted) {
    machine.add_port("a", 1, "Ethernet", "eth0");
    machine.add_port("b", 1, "Ethernet", "eth1");
    place("a", "0-7");
    place("b", "8-15");
    add_address("eth0", "10.0.0.1/24");
    add_address("eth1", "10.0.1.1/24");
    std::vector<Card> cards = chosen();
    prefer_nearest(cards, [](const Card& /*card*/) -> int { throw std::logic_error("the topology is read"); }, 1);
    EXPECT_EQ(text_of(cards), "a:1@eth0 b:1@eth1 ");
    for (Interface& interface : addresses) interface.address.bits = 31;
    EXPECT_EQ(nearest_to("9"), "b:1@eth1 a:1@eth0 ");
}

TEST_F(Cards, TheGidIsThatOfTheInterfacesAddressInRoceV2) {
    machine.add_port("mlx5_0", 1, "Ethernet", "eth0");
    machine.stack("eth0.7", "eth0");
    add_address("eth0", "10.0.0.1/24");
    add_address("eth0.7", "10.0.7.1/24");
    const std::string port = "sys/class/infiniband/mlx5_0/ports/1/";
    for (int index = 2; index < 6; ++index) {
        machine.write(port + "gids/" + std::to_string(index),
                      std::string("0000:0000:0000:0000:0000:ffff:0a00:") + (index < 4 ? "0001" : "0701"));
        machine.write(port + "gid_attrs/types/" + std::to_string(index), index % 2 == 0 ? "IB/RoCE v1" : "RoCE v2");
    }
    EXPECT_EQ(gid_index_of(chosen("eth0").at(0)), 3);
    EXPECT_EQ(gid_index_of(chosen("eth0.7").at(0)), 5);
}

}  // namespace
}  // namespace tenon::network
