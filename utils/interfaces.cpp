#include "utils/interfaces.hpp"

#include "utils/bytes.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/words.hpp"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <set>
#include <stdexcept>
#include <system_error>
#include <tuple>
#include <utility>

namespace tenon::network {
namespace {

// `ip address` prints a VLAN or a veth as NAME@PARENT, and users copy that.
bool is_named(const std::string& word, const Interface& interface) {
    const auto is_word = [&](const std::string& name) { return word == name || word.starts_with(name + '@'); };
    return is_word(interface.name) || std::ranges::any_of(interface.other_names, is_word);
}

bool matches(const std::string& word, const Interface& interface) {
    if (is_named(word, interface)) return true;
    if (const std::optional<Address> range = Address::parse(word)) return range->contains(interface.address);
    if (word.find('/') != std::string::npos)
        throw std::invalid_argument("'" + word + "' is not a CIDR, such as 10.1.0.0/16");
    return ::fnmatch(word.c_str(), interface.name.c_str(), 0) == 0;
}

/// Calls `use` with the type and the payload of each netlink attribute in `bytes`.
template <class Use>
void for_each_attribute(utils::Bytes bytes, Use use) {
    while (bytes.size() >= sizeof(rtattr)) {
        utils::Bytes rest = bytes;
        const auto header = utils::take<rtattr>(rest);
        if (header.rta_len < sizeof header || header.rta_len > bytes.size()) return;
        use(header.rta_type & ~NLA_F_NESTED, rest.first(header.rta_len - sizeof header));
        bytes = bytes.subspan(std::min<std::size_t>(RTA_ALIGN(header.rta_len), bytes.size()));
    }
}

// Only netlink tells an interface's alternative names. A sandbox that lacks it has none either.
std::vector<std::string> alternative_names(unsigned index) {
    struct {
        nlmsghdr header;
        ifinfomsg link;
    } message{};
    message.header = {sizeof message, RTM_GETLINK, NLM_F_REQUEST, 0, 0};
    message.link.ifi_index = static_cast<int>(index);
    const utils::FileDescriptor route(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
    if (!route || ::send(route.get(), &message, sizeof message, 0) < 0) return {};
    std::array<std::byte, 16384> reply;
    const ssize_t size = ::recv(route.get(), reply.data(), reply.size(), MSG_DONTWAIT);
    if (std::cmp_less(size, sizeof message)) return {};
    utils::Bytes attributes = std::span(reply).first(static_cast<std::size_t>(size));
    if (utils::take<decltype(message)>(attributes).header.nlmsg_type != RTM_NEWLINK) return {};

    std::vector<std::string> names;
    for_each_attribute(attributes, [&](int type, utils::Bytes list) {
        if (type != IFLA_PROP_LIST) return;
        for_each_attribute(list, [&](int inner, utils::Bytes name) {
            const auto* const text = reinterpret_cast<const char*>(name.data());
            if (inner == IFLA_ALT_IFNAME) names.emplace_back(text, ::strnlen(text, name.size()));
        });
    });
    return names;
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

bool Address::is_loopback() const {
    return family == AF_INET ? bytes[0] == 127 : std::memcmp(bytes.data(), &in6addr_loopback, bytes.size()) == 0;
}

bool Address::is_link_local() const {
    return family == AF_INET ? bytes[0] == 169 && bytes[1] == 254 : bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80;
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
        if (!address || (one->ifa_flags & IFF_UP) == 0) continue;
        if (const std::optional<Address> mask = Address::of(one->ifa_netmask)) {
            address->bits = 0;
            for (const std::uint8_t byte : mask->bytes) address->bits += static_cast<unsigned>(std::popcount(byte));
        }
        const std::string name = one->ifa_name;
        const std::string device = name.substr(0, name.find(':'));
        const unsigned index = ::if_nametoindex(device.c_str());
        all.push_back({name, *address, address->is_loopback(), (one->ifa_flags & IFF_RUNNING) != 0, index,
                       alternative_names(index)});
        if (device != name) all.back().other_names.push_back(device);
    }
    return all;
}

std::vector<Interface> choose_interfaces(std::vector<Interface> all, const std::string& include,
                                         const std::string& exclude, bool crosses_nodes) {
    // An interface's own address comes before those with a label, which services often move between hosts.
    std::ranges::stable_sort(all, {}, [](const Interface& one) {
        return std::tuple(one.address.is_link_local(), one.name.find(':') != std::string::npos, one.address.subnet());
    });
    std::erase_if(all, [&](const Interface& one) {
        return include.empty() && one.address.family == AF_INET6 && one.address.is_link_local();
    });
    const std::vector<std::string> excluded = utils::split(exclude, ',');
    std::vector<Interface> chosen;
    std::set<std::pair<std::string, Address>> taken;
    for (const std::string& word : utils::split(include.empty() ? "*" : include, ',')) {
        std::set<std::string> devices;
        for (const Interface& one : all) {
            const bool suits = one.is_loopback ? !crosses_nodes : crosses_nodes || !include.empty();
            const bool is_excluded = !one.has_carrier || std::ranges::any_of(excluded, [&](const std::string& other) {
                return matches(other, one);
            });
            if (!matches(word, one) || !suits || (is_excluded && !is_named(word, one))) continue;
            if (devices.insert(one.name.substr(0, one.name.find(':'))).second &&
                taken.emplace(one.name, one.address).second)
                chosen.push_back(one);
        }
    }
    return chosen;
}

}  // namespace tenon::network
