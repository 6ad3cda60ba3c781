// Which devices a rail gives to UCX, and whether UCX has taken one for RDMA.
#pragma once

#include "components/common/network/rail.hpp"
#include "components/transport/ucx/transport_names.hpp"
#include "utils/words.hpp"

#include <ucp/api/ucp.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tenon::ucx {

struct Devices {
    std::string list;      ///< for UCX_NET_DEVICES
    std::string location;  ///< for messages
    std::optional<network::Address> ip = {};
    std::optional<int> gid_index = {};
};

/// For RDMA it gives only a card, and no interface, so that UCX cannot turn to TCP by itself. Throws mca::Declined if
/// there is no device.
inline Devices choose_devices(const network::Rail::Setup& setup) {
    const char* const variable = std::getenv("UCX_NET_DEVICES");
    const std::string named = variable == nullptr ? "" : variable;
    if (std::vector<std::string> each = utils::split(named, ','); !each.empty()) {
        if (named.starts_with('^') || named == "all") return {named, named};
        // The list may hold both ports and interfaces.
        if (!setup.is_for_rdma) std::erase_if(each, is_port);
        if (each.empty()) throw mca::Declined("UCX_NET_DEVICES names no interface");
        std::string list;
        for (const std::string& one : each) list.append(list.empty() ? "" : ",").append(one);
        if (setup.host.parameter("transport_links").integer > 1) list = each[setup.index % each.size()];
        return {list, list};
    }
    if (setup.is_for_rdma) {
        std::vector<network::Card> cards(setup.cards.begin(), setup.cards.end());
        std::erase_if(cards, [](const network::Card& card) { return card.port == 0; });
        if (cards.empty()) throw mca::Declined("the node has no card with verbs on the allowed interfaces");
        const network::Card& card = cards[setup.index % cards.size()];
        const std::string port = card.name + ':' + std::to_string(card.port);
        return {port, port + (card.interface ? ", " + card.interface->address.text() : ""), std::nullopt,
                gid_index_of(card)};
    }
    if (setup.interfaces.empty()) throw mca::Declined(setup.why_no_interface);
    const network::Interface& interface = setup.interfaces[setup.index % setup.interfaces.size()];
    return {interface.name, interface.name + ", " + interface.address.text(), interface.address};
}

/// A context opens even if it has only its shared memory. UCX lists what it has only as text, in which a line for each
/// resource ends with TRANSPORT/DEVICE.
inline bool has_rdma_resource(ucp_context_h context) {
    char* text = nullptr;
    std::size_t size = 0;
    std::FILE* const stream = ::open_memstream(&text, &size);
    if (stream == nullptr) throw std::bad_alloc();
    ::ucp_context_print_info(context, stream);
    std::fclose(stream);
    const std::unique_ptr<char, void (*)(void*)> owner(text, std::free);
    return std::ranges::any_of(utils::split({text, size}, '\n'), [](const std::string& line) {
        const std::string resource = line.substr(line.rfind(' ') + 1);
        return resource.find('/') != std::string::npos && is_rdma_transport(resource.substr(0, resource.find('/')));
    });
}

}  // namespace tenon::ucx
