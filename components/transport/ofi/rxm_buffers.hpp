// The buffers that rxm, libfabric's layer on top of verbs, registers for itself (see fi_rxm(7)).
#pragma once

#include "utils/pages.hpp"
#include "utils/words.hpp"

#include <cstddef>
#include <cstdlib>
#include <string_view>

namespace tenon::ofi {

/// How many receives rxm posts: on each connection, or on one queue that all connections share. Each takes 16 KiB.
inline constexpr std::size_t receives_for_one_peer = 128;
inline constexpr std::size_t shared_receives = 4096;

/// Whether the shared queue is the smaller of the two.
inline bool should_share_receives(int ranks) {
    return static_cast<std::size_t>(ranks - 1) * receives_for_one_peer > shared_receives;
}

/// Whether the environment asks for the shared queue.
inline bool shares_receives() {
    const char* const text = std::getenv("FI_OFI_RXM_USE_SRX");
    const std::string_view value = text == nullptr ? "" : text;
    return value == "1" || value == "yes" || value == "true" || value == "on";
}

/// What an endpoint pins once it is connected to all other ranks, under the settings in the environment. Its pools for
/// sends and for receives grow by 1024 buffers at a time.
inline std::size_t bytes_pinned_by_rxm(int ranks) {
    constexpr std::size_t chunk = 1024;
    constexpr std::size_t header = 1024;  // of a buffer, at most
    const auto setting = [](const char* variable, std::size_t usual) {
        const char* const text = std::getenv(variable);
        return text == nullptr ? usual : utils::parse_whole<std::size_t>(text).value_or(usual);
    };
    const std::size_t posted = shares_receives() ? setting("FI_OFI_RXM_MSG_RX_SIZE", shared_receives)
                                                 : setting("FI_OFI_RXM_MSG_RX_SIZE", receives_for_one_peer) *
                                                       static_cast<std::size_t>(ranks - 1);
    // A buffer that holds a message is replaced at once, so more are in use than are posted.
    const std::size_t buffers = chunk + utils::round_up(posted + 1, chunk);
    return buffers * (setting("FI_OFI_RXM_BUFFER_SIZE", std::size_t{16} << 10) + header);
}

}  // namespace tenon::ofi
