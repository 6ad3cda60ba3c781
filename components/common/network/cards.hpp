// Which RDMA cards a machine has, and which of them a rank uses. It asks only sysfs, so that a job on Ethernet loads no
// network library.
#pragma once

#include "utils/interfaces.hpp"

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace tenon::network {

/// One port of an RDMA card.
struct Card {
    std::string name;                    ///< as the kernel names it, such as mlx5_0 or cxi0
    int port = 0;                        ///< from 1 up, or 0 for a card that has no verbs
    std::filesystem::path folder;        ///< the card's, in sysfs
    std::string driver;                  ///< empty for a card in software
    bool is_ethernet = false;            ///< RoCE or iWARP, which peers reach at an interface's IP address
    int rate = 0;                        ///< in Gbit/s, or 0 if it is not known
    std::string subnet_prefix;           ///< InfiniBand's
    std::set<std::string> interfaces;    ///< the port's own, and the bonds and VLANs on top of those
    std::optional<Interface> interface;  ///< the one to use, which `choose_cards` sets if there is one
};

/// Lists the ports that are active, on the cards whose device files this process may open. It adds a line to
/// `passed_over` for each other port. `root` holds sys/ and dev/.
std::vector<Card> list_cards(std::vector<std::string>& passed_over, const std::filesystem::path& root = "/");

/// Chooses the cards to use, best first. A card is listed once for each `allowed` interface that it carries.
///
/// If the user has named the interfaces, the order is theirs. Otherwise the fastest card is first, and cards that need
/// no IP address are used without one, unless they carry one of `all` that is not allowed. A card that has no interface
/// at all, as EFA's, cannot be named or excluded, and is always listed.
std::vector<Card> choose_cards(std::span<const Card> cards, std::span<const Interface> all,
                               std::span<const Interface> allowed, bool is_named);

/// Reorders the cards of each network, so that the nearest is first. Ranks take equally near cards in turn. Each place
/// in the list keeps its network, because a link can reach only those links of its peers that are on the same one.
/// `distance` is called only for cards that share their network with another.
void prefer_nearest(std::vector<Card>& cards, const std::function<int(const Card&)>& distance, std::size_t local_rank);

/// The index of the RoCE v2 GID that stands for the address of the card's `interface`, if there is one.
std::optional<int> gid_index_of(const Card& card);

/// Whether the kernel has a network interface of that name, which may end in a label as eth0:1 does.
bool is_interface(const std::string& name);

}  // namespace tenon::network
