// Inspects the TCP connections to ranks and tools. The PMIx library owns them and tells its host nothing about them, so
// they are found through /proc.
#pragma once

#include <chrono>

namespace tenon::tools {

/// Closes each connection that is still in its handshake, unless this user or root owns the other end. PMIx itself
/// believes whatever user id a peer claims. Returns true if the tool that is connecting must get no reply: a connection
/// was closed, or none was found in its handshake. Call it on PMIx's thread.
bool drop_untrusted_connections();

/// Waits until every connection is writable. This gives backpressure: PMIx itself queues without limit for a peer that
/// does not read.
void wait_for_room_at_peers();

/// Waits until all connections have closed, or for `timeout` at most.
void wait_for_peers_to_leave(std::chrono::milliseconds timeout);

}  // namespace tenon::tools
