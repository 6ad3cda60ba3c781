#pragma once

#include "base/bootstrap/council.hpp"
#include "base/peers/peers.hpp"
#include "framework/selection.hpp"

#include <vector>

namespace tenon::base {

/// Collective. Opens each allowed transport with its rcache, and keeps those that opened on every rank, in rank 0's
/// order. The choices are added to `selections`. Throws, on every rank, if they cannot connect the job.
Peers::Transports open_agreed_transports(const framework::Configuration& configuration, Council& council, int nodes,
                                         std::vector<framework::Selection>& selections);

}  // namespace tenon::base
