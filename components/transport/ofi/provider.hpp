#pragma once

#include "components/common/network/rail.hpp"
#include "components/transport/ofi/handles.hpp"

#include <optional>
#include <vector>

namespace tenon::ofi {

/// Chooses the providers to try for one rail, best first, each with its domain. If none suits, it throws mca::Declined
/// with a list of those available.
std::vector<Handle<fi_info>> choose_providers(const network::Rail::Setup& setup);

/// The source IP address, or nothing for a provider that does not use IP addresses.
std::optional<network::Address> ip_of(const fi_info& info);

}  // namespace tenon::ofi
