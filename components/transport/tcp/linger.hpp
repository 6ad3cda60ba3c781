#pragma once

#include "components/transport/tcp/peer.hpp"

#include <chrono>

namespace tenon::tcp {

/// Closes all links without losing a byte that was sent. Simply closing a socket would lose what is still queued here,
/// and also what the kernel holds if any input is unread.
///
/// So it drops all input, and waits for each link until the peer's host has acknowledged everything, or the peer has
/// closed too. It waits for a stopped rank as long as that takes, and for a host that is silent only `timeout`. The
/// Sender must be halted.
void linger(PeerTable& peers, std::chrono::nanoseconds timeout);

}  // namespace tenon::tcp
