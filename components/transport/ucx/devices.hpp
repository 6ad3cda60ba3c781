#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace tenon::ucx {

/// The ports of the RDMA cards as UCX names them, comma-separated. It lists those of the card behind `interface`, or of
/// all cards if that is empty.
inline std::string rdma_ports(const std::string& interface, const std::filesystem::path& classes = "/sys/class") {
    namespace fs = std::filesystem;
    std::set<std::string> ports;
    std::error_code absent;
    const fs::path cards =
        interface.empty() ? classes / "infiniband" : classes / "net" / interface / "device/infiniband";
    for (const fs::directory_entry& card : fs::directory_iterator(cards, absent)) {
        for (const fs::directory_entry& port : fs::directory_iterator(card.path() / "ports", absent))
            ports.insert(card.path().filename().native() + ':' + port.path().filename().native());
    }
    std::string list;
    for (const std::string& port : ports) list += (list.empty() ? "" : ",") + port;
    return list;
}

}  // namespace tenon::ucx
