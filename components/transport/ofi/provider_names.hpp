// What the names of libfabric's providers say. It needs no libfabric, so both modules use it.
#pragma once

#include <string_view>

namespace tenon::ofi {

/// A name such as "verbs;ofi_rxm" is that of a core provider, and then those of the utility providers on top of it.
inline std::string_view core_of(std::string_view provider) { return provider.substr(0, provider.find(';')); }

inline bool is_utility(std::string_view provider) { return provider.starts_with("ofi_"); }

inline bool is_tcp(std::string_view provider) {
    const std::string_view core = core_of(provider);
    return core == "tcp" || core == "net" || core == "sockets";
}

}  // namespace tenon::ofi
