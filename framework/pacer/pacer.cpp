#include "framework/pacer/pacer.hpp"

namespace tenon::framework {

const Framework& pacer_framework() {
    using T = tenon_pacer_table;
    static const Framework& framework = *new Framework{
        .name = "pacer",
        .help = "Which chunk of which named collective goes next: components to prefer (a,b) or to exclude (^a,b).",
        .uniform = true,
        .header = TENON_PACER_HEADER,
        .entries = {
            TENON_REQUIRED(T, query),
            TENON_REQUIRED(T, create),
            TENON_REQUIRED(T, destroy),
            TENON_REQUIRED(T, add),
            TENON_REQUIRED(T, next),
        }};
    return framework;
}

Selection select_pacer(const Configuration& configuration, const tenon_team_shape& shape, std::string team) {
    return {configuration, pacer_framework(), std::move(team), [&](Component& component) {
                std::int32_t priority = 0;
                accept_or_decline(
                    component.table().as<tenon_pacer_table>().query(component.host().table(), &shape, &priority));
                return priority;
            }};
}

PacerPolicy::PacerPolicy(Component& component, const tenon_team_shape& shape)
    : component_(component), table_(component.table().as<tenon_pacer_table>()) {
    accept_or_decline(table_.create(component.host().table(), &shape, &instance_));
}

std::span<const tenon_pacer_piece> PacerPolicy::next(const tenon_pacer_load& load) {
    const tenon_pacer_piece* pieces = nullptr;
    std::size_t count = 0;
    if (!component_.ok_unless(TENON_RETRY, table_.next(instance_, &load, &pieces, &count), "next")) return {};
    if (Meter* meter = component_.meter()) {
        for (const tenon_pacer_piece& piece : std::span(pieces, count))
            meter->add(Meter::chunk, piece.bytes, {}, &piece == pieces ? 1 : 0);
    }
    return {pieces, count};
}

}  // namespace tenon::framework
