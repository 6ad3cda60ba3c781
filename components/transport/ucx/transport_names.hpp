// What the names of UCX's own transports and devices say. It needs no UCX, so both modules use it.
#pragma once

#include "components/common/network/cards.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

namespace tenon::ucx {

/// Whether a transport, or an alias in UCX_TLS, runs on RDMA cards: as rc, rc_verbs, dc_x and ib do.
inline bool is_rdma_transport(std::string_view name) {
    constexpr std::array<std::string_view, 6> families = {"ib", "rc", "dc", "ud", "srd", "ugni"};
    if (name.starts_with('\\')) name.remove_prefix(1);  // it says that the name is no alias
    return std::ranges::count(families, name.substr(0, name.find_first_of("_:"))) != 0;
}

/// Whether a device is a card's port, which is written CARD:PORT, and not an interface.
inline bool is_port(const std::string& device) {
    return device.find(':') != std::string::npos && !network::is_interface(device);
}

}  // namespace tenon::ucx
