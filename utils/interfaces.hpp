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
    [[nodiscard]] std::string text() const;
    auto operator<=>(const Address&) const = default;

    int family = AF_INET;
    std::array<std::uint8_t, 16> bytes{};
    unsigned bits = 0;
};

struct Interface {
    std::string name;
    Address address;
    bool is_loopback = false;
    bool has_carrier = true;  ///< an interface without one is treated as excluded
};

/// Lists the interfaces that are up, with one entry for each address. IPv6 link-local addresses are left out.
std::vector<Interface> list_interfaces();

/// Chooses the interfaces to use, best first and each only once. `include` and `exclude` are comma-separated names,
/// patterns and CIDRs. The result is ordered as `include` is, and then by subnet, so that hosts with the same networks
/// agree on the order. Throws std::invalid_argument for a malformed CIDR.
std::vector<Interface> choose_interfaces(std::vector<Interface> all, const std::string& include,
                                         const std::string& exclude, bool crosses_nodes);

}  // namespace tenon::network
