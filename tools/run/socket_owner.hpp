// Asks the kernel which user owns a TCP socket of this machine. Unlike the id that a peer claims, the answer cannot be
// made up, and does not depend on the peer's user namespace.
#pragma once

#include <sys/types.h>

#include <compare>
#include <cstdint>
#include <optional>

namespace tenon::tools {

/// One end of a TCP connection, in the byte order in which /proc/net/tcp prints it.
struct End {
    std::uint32_t address;
    std::uint16_t port;

    auto operator<=>(const End&) const = default;
};

/// The owner of the socket that is connected from `own` to `peer`. Returns nothing if no process has it open.
std::optional<uid_t> owner_of_socket(End own, End peer);

/// Whether that is this user or root. In a user namespace, all users from outside appear under one id, which is never
/// trusted.
bool is_trusted(uid_t owner);

/// Whether `owner_of_socket` is quick here, and this user's sockets can be told from those of others.
bool can_recognise_own_sockets();

}  // namespace tenon::tools
