// Which of a machine's network interfaces a transport uses.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::network {

/// An IP address, and how many of its bits name its subnet.
struct Address {
    /// ADDRESS or ADDRESS/BITS.
    static std::optional<Address> parse(const std::string& text);

    /// Nothing for another family.
    static std::optional<Address> of(const sockaddr* socket);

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
    bool has_carrier = true;  ///< or it is treated as excluded
};

/// Those that are up, once for each address that a peer could use.
std::vector<Interface> list_interfaces();

/// `include` and `exclude` are comma-separated names, patterns and CIDRs. The result has the order of `include`, and
/// then that of the subnets, so that hosts with the same networks agree on it. Each interface comes once. Throws
/// std::invalid_argument for a CIDR that is none.
std::vector<Interface> choose_interfaces(std::vector<Interface> all, const std::string& include,
                                         const std::string& exclude, bool crosses_nodes);

}  // namespace tenon::network
