// Asks a barrier or coll component for its offer, and checks that before anything relies on it.
#pragma once

#include "framework/component.hpp"

#include <tenon/mca/team.h>

namespace tenon::framework {

/// An offer breaks the contract, so its component is passed over.
class FaultyOffer : public Declined {
public:
    using Declined::Declined;
};

/// Calls the component's `query` for a team of that shape. Throws Declined if it declines, and FaultyOffer if it writes
/// beyond the offer.
tenon_team_offer query_offer(Component& component, const tenon_team_shape& shape);

/// Throws FaultyOffer for an offer that cannot be served. Under mca_validate it ends the process instead.
void vet_offer(const Component& component, const tenon_team_offer& offer, const params::Registry& parameters);

}  // namespace tenon::framework
