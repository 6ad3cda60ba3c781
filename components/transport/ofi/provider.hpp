#pragma once

#include "components/common/network/rail.hpp"
#include "components/transport/ofi/handles.hpp"

namespace tenon::ofi {

/// The provider and domain for one link. Throws mca::Declined, with what there is, if none suits.
Handle<fi_info> choose_provider(const network::Rail::Setup& setup);

/// Nothing for a provider that has addresses of its own kind.
std::optional<network::Address> ip_of(const fi_info& info);

}  // namespace tenon::ofi
