// Which of a machine's network interfaces a transport uses.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::network {

/// An IP address, and how many of its bits name its subnet.
struct Address {
    /// Parses ADDRESS or ADDRESS/BITS. Returns nothing for any other text.
    static std::optional<Address> parse(const std::string& text);

    /// Returns nothing unless the socket address is IPv4 or IPv6.
    static std::optional<Address> of(const sockaddr* socket);

    /// Whether `other` is in this address's subnet.
    [[nodiscard]] bool contains(const Address& other) const;
    [[nodiscard]] Address subnet() const;
    [[nodiscard]] bool is_loopback() const;
    [[nodiscard]] bool is_link_local() const;  ///< in fe80::/10 or 169.254.0.0/16
    [[nodiscard]] std::string text() const;
    auto operator<=>(const Address&) const = default;

    int family = AF_INET;
    std::array<std::uint8_t, 16> bytes{};
    unsigned bits = 0;
};

/// One address of a network interface.
struct Interface {
    std::string name;  ///< the address's label if it has one, such as eth0:1
    Address address;
    bool is_loopback = false;  ///< judged by the address, since `lo` may also hold one that other hosts reach
    bool has_carrier = true;   ///< an interface without one is treated as excluded
    unsigned index = 0;
    std::vector<std::string> other_names = {};  ///< the device behind a label, and its alternative names
};

/// Lists the interfaces that are up, with one entry for each address.
std::vector<Interface> list_interfaces();

/// Chooses the interfaces to use, best first. Each word takes at most one address of a device. `include` and `exclude`
/// are comma-separated names, patterns and CIDRs. The result is ordered as `include` is, and then by subnet, so that
/// hosts with the same networks agree on the order. Link-local addresses come last, and one of IPv6 is used only if
/// `include` is not empty. Throws std::invalid_argument for a malformed CIDR.
std::vector<Interface> choose_interfaces(std::vector<Interface> all, const std::string& include,
                                         const std::string& exclude, bool crosses_nodes);

}  // namespace tenon::network
