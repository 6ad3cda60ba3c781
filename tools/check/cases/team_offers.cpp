#include "tools/check/cases/team_offers.hpp"

#include "base/config/configure.hpp"
#include "mca_params/sources.hpp"
#include "tools/check/command/parameter_ranges.hpp"

#include <fmt/core.h>

namespace tenon::check {
namespace {

/// All that the component answers about a shape, for an offer of `offer_size` bytes.
std::string answers_of(framework::Component& component, const tenon_team_shape& shape, std::size_t offer_size) {
    const bool is_barrier = &component.framework() == &framework::barrier_framework();
    const tenon_host* const host = component.host().table();
    const auto query =
        is_barrier ? component.table().as<tenon_barrier_table>().query : component.table().as<tenon_coll_table>().query;
    constexpr unsigned char unwritten = 0xa5;
    std::array<tenon_team_offer, 4> room{};
    const std::span beyond = std::span(reinterpret_cast<unsigned char*>(room.data()), sizeof room).subspan(offer_size);
    std::ranges::fill(beyond, unwritten);
    tenon_team_offer& offer = room.front();
    offer.struct_size = static_cast<std::uint32_t>(offer_size);
    const bool accepts = query(host, &shape, &offer) == TENON_OK;
    if (std::ranges::count(beyond, unwritten) != std::ssize(beyond))
        throw Error(fmt::format("`query` has written beyond an offer whose `struct_size` is {}", offer_size));
    if (!accepts) return "";
    std::string text = fmt::format("priority {}, {} flags, {} shared bytes, grouping {}, groups of {}", offer.priority,
                                   offer.flag_count, offer.shared_size, offer.grouping, offer.largest_group);
    if (is_barrier || !component.table().has("priority_for")) return text;
    std::uint64_t hash = 0;
    for (framework::Operation operation = 0; operation < framework::barrier_operation; ++operation) {
        for (std::size_t size = 1; size <= std::size_t{1} << 40; size *= 2) {
            const std::int32_t priority = component.table().as<tenon_coll_table>().priority_for(
                host, &shape, operation, framework::has_size(operation) ? size : 0);
            hash = scramble(hash + static_cast<std::uint32_t>(priority));
        }
    }
    return text + fmt::format(", and answers of `priority_for` with the hash {:08x}", hash >> 32);
}

/// Other values for the component's parameters that are not uniform. A number without a range gets a nearby one.
std::vector<Variation> values_for_some_ranks(const Standalone& standalone) {
    const params::Registry& registry = standalone.configuration.parameters();
    const std::string owner = standalone.component.host().owner();
    std::vector<Variation> values = ParameterRanges(registry, owner, false).variations;
    for (const params::Parameter& parameter : registry.parameters()) {
        const params::Declaration& declared = parameter.declaration;
        if (declared.owner != owner || std::ranges::count(values, declared.name, &Variation::first) != 0) continue;
        if (declared.type == TENON_PARAMETER_INTEGER)
            values.emplace_back(declared.name, std::to_string(parameter.value.integer + 1));
        if (declared.type == TENON_PARAMETER_SIZE)
            values.emplace_back(declared.name, std::to_string(parameter.value.integer / 2));
    }
    std::erase_if(values, [&](const Variation& value) { return registry.at(value.first).declaration.uniform; });
    return values;
}

/// Null if the value is not allowed.
std::unique_ptr<framework::Configuration> configuration_with(const Variation& value) {
    utils::Environment environment = utils::read_environment();
    params::CommandLine{.settings = {value}}.write_to(environment);
    try {
        return base::configure(base::gather_settings(environment), environment);
    } catch (const SettingError&) {
        return nullptr;
    }
}

}  // namespace

void compare_offers(Standalone& standalone) {
    const std::vector<Cluster> clusters = {
        {.ranks = 2}, {.ranks = 3, .is_guest = true}, {.ranks = 5, .nodes = 2}, {.ranks = 17, .nodes = 4}};
    on_clusters(standalone, clusters, [&](const SimulatedTeam& team) {
        SimulatedJob job(standalone.configuration, team.cluster);
        const tenon_team_shape shape = team.cluster.shape();
        const std::string first = answers_of(standalone.component, shape, sizeof(tenon_team_offer));
        for (int rank = 0; rank < team.size(); ++rank) {
            job.switch_to(rank);
            const std::string own = answers_of(standalone.component, shape, sizeof(tenon_team_offer));
            if (!own.empty() && own != first)
                throw Error(fmt::format("rank 0 has offered {}; and then rank {} has offered {}", first, rank, own));
        }
        if (!team.cluster.is_guest) answers_of(standalone.component, shape, offsetof(tenon_team_offer, delegates));
    });
}

void with_unequal_parameters(Standalone& standalone, const TeamCheck& check) {
    bool has_run = false;
    for (const Variation& value : values_for_some_ranks(standalone)) {
        const std::unique_ptr<framework::Configuration> other = configuration_with(value);
        if (!other) continue;
        framework::Component& twin =
            *other->catalog().find(standalone.component.framework(), standalone.component.name());
        const std::string setting = fmt::format("with {} = {} on the odd ranks only, ", value.first, value.second);
        on_clusters(standalone, {{.ranks = 2}, {.ranks = 7}, {.ranks = 12, .nodes = 3}},
                    [&](const SimulatedTeam& team) {
                        const SimulatedJob job(*other, team.cluster);
                        const tenon_team_shape shape = team.cluster.shape();
                        const std::string even = answers_of(standalone.component, shape, sizeof(tenon_team_offer));
                        const std::string odd = answers_of(twin, shape, sizeof(tenon_team_offer));
                        if (odd.empty()) return;  // a rank may decline for its own reasons
                        if (odd != even)
                            throw Error(fmt::format("{}those have offered {}; and the others {}", setting, odd, even));
                        has_run = true;
                        try {
                            check({standalone, team.cluster, team.plan, team.where + setting, other.get()});
                        } catch (const Error& error) {
                            throw Error(setting + error.what());
                        }
                    });
    }
    if (!has_run) throw Skipped("it has no parameter that the check can give different values on different ranks");
}

}  // namespace tenon::check
