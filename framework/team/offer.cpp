#include "framework/team/offer.hpp"

#include "framework/barrier/barrier.hpp"
#include "utils/text.hpp"

#include <tenon/mca/coll.h>

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace tenon::framework {
namespace {

// No team needs more. A larger number is a negative one, or has been left uninitialised.
constexpr std::uint32_t most_flags = 1U << 23;
constexpr std::uint32_t most_shared_bytes = 1U << 30;

[[noreturn]] void refuse_offer(const Component& component, const std::string& deed, const char* clause) {
    const std::string whole_clause = std::string("team.h, tenon_team_offer: ") + clause;
    if (component.host().validates()) component.halt_for(deed, whole_clause);
    throw FaultyOffer(component.blame(deed, whole_clause));
}

void vet_children(const Component& component, const tenon_team_offer& offer, const params::Registry& parameters) {
    for (std::size_t child = 0; child < TENON_CHILD_COUNT; ++child) {
        const char* const name = offer.children[child];
        if (name == nullptr) continue;
        if (offer.grouping == TENON_GROUPING_NONE && child != TENON_CHILD_FLAT) {
            refuse_offer(component, "asks for a child on groups or leaders, and for no grouping",
                         "without a grouping there can only be a flat child");
        }
        const params::Parameter* const list = parameters.find(fmt::format("{}_{}", component.host().owner(), name));
        if (list == nullptr || list->declaration.type != TENON_PARAMETER_LIST || !list->declaration.uniform) {
            refuse_offer(component, fmt::format("selects a child by the parameter {}", utils::quote(name)),
                         "that must be one of the component's own uniform list parameters");
        }
    }
}

}  // namespace

tenon_team_offer query_offer(Component& component, const tenon_team_shape& shape) {
    struct {
        tenon_team_offer offer{.struct_size = sizeof offer};
        std::array<char, 256> guard{};
    } room;
    const Table& table = component.table();
    const auto query = &component.framework() == &barrier_framework() ? table.as<tenon_barrier_table>().query
                                                                      : table.as<tenon_coll_table>().query;
    const tenon_status status = query(component.host().table(), &shape, &room.offer);
    if (std::ranges::any_of(room.guard, [](char byte) { return byte != 0; }))
        refuse_offer(component, "has written beyond its offer", "write nothing beyond `struct_size`");
    accept_or_decline(status);
    return room.offer;
}

void vet_offer(const Component& component, const tenon_team_offer& offer, const params::Registry& parameters) {
    const auto require = [&](bool holds, const char* member, std::int64_t value, const char* clause) {
        if (!holds) refuse_offer(component, fmt::format("offers {} {}", member, value), clause);
    };
    require(offer.priority >= 0, "the priority", offer.priority, "a priority is not negative");
    require(offer.flag_count <= most_flags, "a flag_count of", offer.flag_count, "at most 2^23 flags");
    require(offer.shared_size <= most_shared_bytes, "a shared_size of", offer.shared_size, "at most 1 GiB is shared");
    require(offer.grouping <= TENON_GROUPING_PACKAGE, "the grouping", offer.grouping, "a grouping is a TENON_GROUPING");
    require(offer.largest_group >= 0, "a largest_group of", offer.largest_group, "a size, or 0 for no limit");
    require(!component.wraps() || offer.grouping == TENON_GROUPING_NONE, "as a wrapper the grouping", offer.grouping,
            "a wrapper has only a flat child");
    vet_children(component, offer, parameters);
}

}  // namespace tenon::framework
