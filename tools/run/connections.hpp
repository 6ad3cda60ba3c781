// The TCP connections to ranks and tools. PMIx owns them, and tells its host nothing about them.
#pragma once

#include <chrono>

namespace tenon::tools {

/// On PMIx's thread. Cuts the connections that are still in their handshake, unless this user or root holds their other
/// end: PMIx believes whatever a peer says of its user. Returns false if there was none to cut.
bool cut_strangers();

/// Returns when each has room for more. PMIx queues without limit for a peer that does not read.
void wait_for_room_at_peers();

/// Returns when there is none, or after `patience`.
void wait_for_peers_to_leave(std::chrono::milliseconds patience);

}  // namespace tenon::tools
