#include "utils/interfaces.hpp"
#include "test/support/expectations.hpp"
#include "test/support/property.hpp"

namespace tenon::network {
namespace {

std::string interfaces_for(const std::string& include, const std::string& exclude = "docker*",
                           bool crosses_nodes = true) {
    const auto at = [](const char* text) { return Address::parse(text).value(); };
    const std::vector<Interface> all = {{"lo", at("127.0.0.1/8"), true},
                                        {"eth0", at("192.168.1.5/24")},
                                        {"eth0", at("fd00::5/64")},
                                        {"docker0", at("10.0.0.1/16")},
                                        {"unplugged", at("10.0.5.5/24"), false, false},
                                        {"ib1", at("10.2.0.5/16")},
                                        {"ib0", at("10.1.0.5/16")}};
    std::string text;
    for (const Interface& one : choose_interfaces(all, include, exclude, crosses_nodes))
        text += one.name + (one.address.family == AF_INET6 ? "/6 " : " ");
    return text;
}

TEST(Interfaces, ByDefaultOneNodeUsesLoopbackAndSeveralAllOthersBySubnet) {
    EXPECT_EQ(interfaces_for("", "docker*", false), "lo ");
    EXPECT_EQ(interfaces_for(""), "ib0 ib1 eth0 ");
    EXPECT_EQ(interfaces_for("lo"), "");
    EXPECT_EQ(interfaces_for("eth0", "", false), "eth0 ");
}

TEST(Interfaces, AListHasNamesPatternsAndCidrsInItsOwnOrder) {
    EXPECT_EQ(interfaces_for("eth0,ib*,ib0"), "eth0 ib0 ib1 ");
    EXPECT_EQ(interfaces_for("10.2.0.0/15,fd00::/8,10.1.0.5"), "ib1 eth0/6 ib0 ");
    EXPECT_EQ(interfaces_for("", "10.0.0.0/15,eth?"), "ib1 ");
}

TEST(Interfaces, AnExcludedOneIsUsedOnlyByItsExactName) {
    EXPECT_EQ(interfaces_for("10.0.0.0/8"), "ib0 ib1 ");
    EXPECT_EQ(interfaces_for("docker0"), "docker0 ");
}

TEST(Interfaces, LabelsAndLinkLocalAddressesComeLastAndAnyNameOfADeviceFindsIt) {
    const auto at = [](const char* text) { return Address::parse(text).value(); };
    const std::vector<Interface> all = {{"usb0", at("169.254.1.2/24")},
                                        {"eth0:vip", at("10.0.0.9/32"), false, true, 2, {"eth0"}},
                                        {"eth0", at("192.168.1.5/24"), false, true, 2, {"enp1s0"}},
                                        {"eth0.7", at("fe80::5/64")}};
    const auto names_for = [&](const char* include) {
        std::string text;
        for (const Interface& one : choose_interfaces(all, include, "", true)) text += one.name + ' ';
        return text;
    };
    EXPECT_EQ(names_for(""), "eth0 usb0 ");
    EXPECT_EQ(names_for("eth0,usb0"), "eth0 usb0 ");
    EXPECT_EQ(names_for("192.168.1.0/24,10.0.0.0/8"), "eth0 eth0:vip ");
    EXPECT_EQ(names_for("enp1s0,eth0.7@eth0"), "eth0 eth0.7 ");
    EXPECT_EQ(names_for("eth0:vip"), "eth0:vip ");
}

TEST(Interfaces, ACidrThatIsNoneIsRefused) {
    for (const char* word : {"10.1/16", "10.1.0.0/33", "10.1.0.0/", "10.1.0.0/8x", "eth0/8"})
        EXPECT_THAT(test::thrown_by<std::invalid_argument>([&] { interfaces_for(word); }), test::says(word));
}

RC_GTEST_PROP(Interfaces, ARangeHoldsTheAddressesWithItsLeadingBits, (std::uint32_t first, std::uint32_t flipped)) {
    const unsigned bits = *rc::gen::inRange(0U, 33U);
    const std::uint32_t second = first ^ flipped >> *rc::gen::inRange(0, 32);
    const auto text = [](std::uint32_t word) {
        return std::to_string(word >> 24) + '.' + std::to_string(word >> 16 & 255) + '.' +
               std::to_string(word >> 8 & 255) + '.' + std::to_string(word & 255);
    };
    const bool holds =
        Address::parse(text(first) + '/' + std::to_string(bits))->contains(*Address::parse(text(second)));
    RC_ASSERT(holds == (std::uint64_t{first ^ second} >> (32 - bits) == 0));
}

}  // namespace
}  // namespace tenon::network
