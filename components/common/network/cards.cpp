#include "components/common/network/cards.hpp"

#include "utils/errno_text.hpp"
#include "utils/words.hpp"

#include <net/if.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>

namespace tenon::network {
namespace {

using Path = std::filesystem::path;

/// Empty if the file cannot be read, as that of an unused GID cannot.
std::string first_line_of(const Path& file) {
    std::string line;
    std::getline(std::ifstream(file), line);
    return line;
}

int leading_number(const std::string& text) {
    return utils::parse_whole<int>(text.substr(0, text.find_first_not_of("0123456789"))).value_or(0);
}

std::set<std::string> names_in(const Path& folder) {
    std::set<std::string> names;
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) names.insert(entry.path().filename());
    return names;
}

// The kernel links an interface to each bond, VLAN or bridge on top of it as upper_NAME.
void add_with_uppers(Card& card, const std::string& interface, const Path& root) {
    constexpr std::string_view upper = "upper_";
    if (interface.empty() || !card.interfaces.insert(interface).second) return;
    for (const std::string& entry : names_in(root / "sys/class/net" / interface)) {
        if (entry.starts_with(upper)) add_with_uppers(card, entry.substr(upper.size()), root);
    }
}

Card card_in(const Path& folder) {
    std::error_code none;
    Card card;
    card.name = folder.filename();
    card.folder = folder;
    card.driver = std::filesystem::read_symlink(folder / "device/driver", none).filename();
    return card;
}

Path port_folder(const Card& card) { return card.folder / "ports" / std::to_string(card.port); }

// The first GID of a RoCE port names its interface, also for a card in software. An InfiniBand port's interfaces are
// those of its PCI device, whose dev_port counts the ports from 0.
Card verbs_port(const Path& folder, int port, bool is_only_port, const Path& root) {
    Card card = card_in(folder);
    card.port = port;
    card.is_ethernet = first_line_of(port_folder(card) / "link_layer") == "Ethernet";
    card.rate = leading_number(first_line_of(port_folder(card) / "rate"));
    if (card.is_ethernet) {
        add_with_uppers(card, first_line_of(port_folder(card) / "gid_attrs/ndevs/0"), root);
    } else {
        card.subnet_prefix = first_line_of(port_folder(card) / "gids/0").substr(0, sizeof "fe80:0000:0000:0000" - 1);
    }
    if (!card.interfaces.empty()) return card;
    for (const std::string& interface : names_in(folder / "device/net")) {
        if (is_only_port || leading_number(first_line_of(folder / "device/net" / interface / "dev_port")) == port - 1)
            add_with_uppers(card, interface, root);
    }
    return card;
}

// A container may see its host's cards in sysfs, and yet lack their device files.
bool may_open(const Path& device, const std::string& card, std::vector<std::string>& passed_over) {
    if (::access(device.c_str(), R_OK | W_OK) == 0) return true;
    const std::string error = utils::errno_text();
    passed_over.push_back(card + " needs " + device.native() + ": " + error);
    return false;
}

bool carries(const Card& card, const Interface& interface) {
    const auto is_own = [&](const std::string& name) { return card.interfaces.contains(name); };
    return is_own(interface.name) || std::ranges::any_of(interface.other_names, is_own);
}

// A subnet with no room for other hosts, as each card has in a routed fabric, reaches them all through its router.
std::string network_of(const Card& card) {
    std::string kind = card.driver + ' ' + std::to_string(card.rate) + ' ' + card.subnet_prefix + ' ';
    if (!card.interface) return kind;
    const Address& address = card.interface->address;
    return kind + (address.bits >= (address.family == AF_INET ? 30U : 126U) ? "routed" : address.subnet().text());
}

// A GID holds an IPv6 address, or an IPv4 address that is mapped into those.
bool is_gid_of(const std::string& gid, const Address& address) {
    const std::optional<Address> own = Address::parse((address.family == AF_INET ? "::ffff:" : "") + address.text());
    return own && Address::parse(gid) == own;
}

}  // namespace

std::vector<Card> list_cards(std::vector<std::string>& passed_over, const Path& root) {
    std::vector<Card> cards;
    const Path classes = root / "sys/class";
    std::map<std::string, std::string> device_files;
    for (const std::string& file : names_in(classes / "infiniband_verbs"))
        device_files[first_line_of(classes / "infiniband_verbs" / file / "ibdev")] = file;
    for (const std::string& name : names_in(classes / "infiniband")) {
        const std::string file = device_files.contains(name) ? device_files.at(name) : "uverbs";
        if (!may_open(root / "dev/infiniband" / file, name, passed_over)) continue;
        const Path folder = classes / "infiniband" / name;
        const std::set<std::string> ports = names_in(folder / "ports");
        for (const std::string& port : ports) {
            if (first_line_of(folder / "ports" / port / "state").ends_with(": ACTIVE")) {
                cards.push_back(verbs_port(folder, leading_number(port), ports.size() == 1, root));
            } else {
                passed_over.push_back(std::string(name).append(":").append(port).append(" is not active"));
            }
        }
    }
    // Slingshot's cards have a class of their own, in which their Ethernet interface shows the state of the link.
    for (const std::string& name : names_in(classes / "cxi")) {
        if (!may_open(root / "dev" / name, name, passed_over)) continue;
        Card card = card_in(classes / "cxi" / name);
        bool is_down = false;
        for (const std::string& interface : names_in(card.folder / "device/net")) {
            add_with_uppers(card, interface, root);
            is_down |= first_line_of(card.folder / "device/net" / interface / "operstate") == "down";
        }
        is_down ? passed_over.push_back(name + " is not active") : cards.push_back(card);
    }
    return cards;
}

std::vector<Card> choose_cards(std::span<const Card> cards, std::span<const Interface> all,
                               std::span<const Interface> allowed, bool is_named) {
    std::vector<Card> chosen;
    for (const Interface& interface : allowed) {
        for (const Card& card : cards) {
            if (carries(card, interface)) chosen.emplace_back(card).interface = interface;
        }
    }
    for (const Card& card : cards) {
        const bool has_address = std::ranges::any_of(
            all, [&](const Interface& one) { return carries(card, one) && !one.address.is_link_local(); });
        if (!card.is_ethernet && (is_named ? card.interfaces.empty() : !has_address)) chosen.push_back(card);
    }
    if (!is_named) std::ranges::stable_sort(chosen, std::greater(), &Card::rate);
    return chosen;
}

void prefer_nearest(std::vector<Card>& cards, const std::function<int(const Card&)>& distance, std::size_t local_rank) {
    std::map<std::string, std::vector<std::size_t>> networks;
    for (std::size_t place = 0; place < cards.size(); ++place) networks[network_of(cards[place])].push_back(place);
    for (const auto& [network, places] : networks) {
        if (places.size() == 1) continue;
        std::map<int, std::vector<Card>> by_distance;
        for (const std::size_t place : places) by_distance[distance(cards[place])].push_back(cards[place]);
        auto place = places.begin();
        for (const auto& [how_far, equals] : by_distance) {
            for (std::size_t turn = 0; turn < equals.size(); ++turn)
                cards[*place++] = equals[(local_rank + turn) % equals.size()];
        }
    }
}

std::optional<int> gid_index_of(const Card& card) {
    if (!card.is_ethernet || !card.interface) return std::nullopt;
    const Path port = port_folder(card);
    for (const std::string& index : names_in(port / "gids")) {
        if (is_gid_of(first_line_of(port / "gids" / index), card.interface->address) &&
            first_line_of(port / "gid_attrs/types" / index) == "RoCE v2")
            return leading_number(index);
    }
    return std::nullopt;
}

bool is_interface(const std::string& name) { return ::if_nametoindex(name.substr(0, name.find(':')).c_str()) != 0; }

}  // namespace tenon::network
