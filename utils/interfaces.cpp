#include "utils/interfaces.hpp"

#include "utils/words.hpp"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <set>
#include <stdexcept>
#include <system_error>

namespace tenon::network {
namespace {

bool matches(const std::string& word, const Interface& interface) {
    if (const std::optional<Address> range = Address::parse(word)) return range->contains(interface.address);
    if (word.find('/') != std::string::npos)
        throw std::invalid_argument("'" + word + "' is not a CIDR, such as 10.1.0.0/16");
    return ::fnmatch(word.c_str(), interface.name.c_str(), 0) == 0;
}

bool is_link_local(const Address& address) {
    return address.family == AF_INET6 && address.bytes[0] == 0xfe && (address.bytes[1] & 0xc0) == 0x80;
}

}  // namespace

std::optional<Address> Address::parse(const std::string& text) {
    const std::size_t slash = text.find('/');
    Address address{.family = text.find(':') == std::string::npos ? AF_INET : AF_INET6};
    if (::inet_pton(address.family, text.substr(0, slash).c_str(), address.bytes.data()) != 1) return std::nullopt;
    const unsigned all = address.bits = address.family == AF_INET ? 32 : 128;
    if (slash == std::string::npos) return address;
    address.bits = utils::parse_whole<unsigned>(std::string_view(text).substr(slash + 1)).value_or(all + 1);
    return address.bits > all ? std::nullopt : std::optional(address);
}

std::optional<Address> Address::of(const sockaddr* socket) {
    if (socket == nullptr || (socket->sa_family != AF_INET && socket->sa_family != AF_INET6)) return std::nullopt;
    const bool is_short = socket->sa_family == AF_INET;
    Address address{.family = socket->sa_family, .bits = is_short ? 32U : 128U};
    const std::size_t offset = is_short ? offsetof(sockaddr_in, sin_addr) : offsetof(sockaddr_in6, sin6_addr);
    std::memcpy(address.bytes.data(), reinterpret_cast<const std::byte*>(socket) + offset, address.bits / 8);
    return address;
}

bool Address::contains(const Address& other) const {
    return Address{other.family, other.bytes, bits}.subnet() == subnet();
}

Address Address::subnet() const {
    Address masked = *this;
    for (unsigned bit = bits; bit < 8 * bytes.size(); ++bit)
        masked.bytes.at(bit / 8) &= static_cast<std::uint8_t>(~(0x80U >> bit % 8));
    return masked;
}

std::string Address::text() const {
    std::array<char, INET6_ADDRSTRLEN> letters{};
    ::inet_ntop(family, bytes.data(), letters.data(), letters.size());
    return letters.data();
}

std::vector<Interface> list_interfaces() {
    ifaddrs* first = nullptr;
    if (::getifaddrs(&first) != 0)
        throw std::system_error(errno, std::generic_category(), "cannot list the network interfaces");
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
    std::vector<Interface> all;
    for (const ifaddrs* one = first; one != nullptr; one = one->ifa_next) {
        std::optional<Address> address = Address::of(one->ifa_addr);
        if (!address || is_link_local(*address) || (one->ifa_flags & IFF_UP) == 0) continue;
        if (const std::optional<Address> mask = Address::of(one->ifa_netmask)) {
            address->bits = 0;
            for (const std::uint8_t byte : mask->bytes) address->bits += static_cast<unsigned>(std::popcount(byte));
        }
        all.push_back(
            {one->ifa_name, *address, (one->ifa_flags & IFF_LOOPBACK) != 0, (one->ifa_flags & IFF_RUNNING) != 0});
    }
    return all;
}

std::vector<Interface> choose_interfaces(std::vector<Interface> all, const std::string& include,
                                         const std::string& exclude, bool crosses_nodes) {
    std::ranges::stable_sort(all, {}, [](const Interface& one) { return one.address.subnet(); });
    const std::vector<std::string> excluded = utils::split(exclude, ',');
    std::vector<Interface> chosen;
    std::set<std::string> names;
    for (const std::string& word : utils::split(include.empty() ? "*" : include, ',')) {
        for (const Interface& one : all) {
            const bool suits = one.is_loopback ? !crosses_nodes : crosses_nodes || !include.empty();
            const bool is_excluded = !one.has_carrier || std::ranges::any_of(excluded, [&](const std::string& other) {
                return matches(other, one);
            });
            if (matches(word, one) && suits && (!is_excluded || word == one.name) && names.insert(one.name).second)
                chosen.push_back(one);
        }
    }
    return chosen;
}

}  // namespace tenon::network
