#pragma once

#include "base/bootstrap/bootstrap_agreement.hpp"
#include "base/p2p/endpoint_table.hpp"
#include "framework/selection.hpp"
#include "utils/rdma_choice.hpp"

#include <vector>

namespace tenon::base {

/// Collective. Opens the allowed transports that the job needs, each with its registration cache. Returns those that
/// opened on every rank, in rank 0's order of preference, and adds the choices to `selections`. Throws on every rank if
/// these transports cannot connect the whole job. If the job could have used RDMA and does not, it warns once.
EndpointTable::Transports open_agreed_transports(const framework::Configuration& configuration,
                                                 BootstrapAgreement& agreement, utils::RdmaChoice& rdma_choice,
                                                 int nodes, std::vector<framework::Selection>& selections);

}  // namespace tenon::base
