#pragma once

#include "components/common/network/rail.hpp"
#include "components/transport/ofi/handles.hpp"

#include <optional>

namespace tenon::ofi {

/// Chooses the provider and domain for one rail. If none suits, it throws mca::Declined with a list of those available.
Handle<fi_info> choose_provider(const network::Rail::Setup& setup);

/// The source IP address, or nothing for a provider that does not use IP addresses.
std::optional<network::Address> ip_of(const fi_info& info);

}  // namespace tenon::ofi
