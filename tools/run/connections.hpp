// Inspects the TCP connections to ranks and tools. The PMIx library owns them and tells its host nothing about them, so
// they are found through /proc.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>

namespace tenon::tools {

/// What has become of the connections that were in their handshake.
struct Handshakes {
    int kept = 0;
    int dropped = 0;
};

/// Closes each connection that is still in its handshake, unless this user or root owns the other end. PMIx itself
/// believes whatever user id a peer claims. Call it on PMIx's thread, when a rank or a tool connects. `before_drop`
/// gets the socket and the owner of each connection that another user has open.
Handshakes drop_untrusted_connections(const std::function<void(int, uid_t)>& before_drop = {});

/// Waits until every connection is writable. This gives backpressure: PMIx itself queues without limit for a peer that
/// does not read.
void wait_for_room_at_peers();

/// Waits until all connections have closed, or for `timeout` at most.
void wait_for_peers_to_leave(std::chrono::milliseconds timeout);

}  // namespace tenon::tools
