#pragma once

#include "base/bootstrap/bootstrap_agreement.hpp"
#include "base/p2p/endpoint_table.hpp"
#include "framework/selection.hpp"

#include <vector>

namespace tenon::base {

/// Collective. Opens each allowed transport with its rcache, and keeps those that opened on every rank, in rank 0's
/// order. The choices are added to `selections`. Throws, on every rank, if they cannot connect the job.
EndpointTable::Transports open_agreed_transports(const framework::Configuration& configuration,
                                                 BootstrapAgreement& agreement, int nodes,
                                                 std::vector<framework::Selection>& selections);

}  // namespace tenon::base
