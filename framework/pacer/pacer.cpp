#include "framework/pacer/pacer.hpp"

#include <tenon/error.hpp>

#include <functional>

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
            TENON_REQUIRED(T, next).may_return({TENON_RETRY}),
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
    : component_(component), shape_(shape), stack_(component, std::bind_front(&PacerPolicy::create, this)) {
    if (component.host().validates()) stack_.vet_statuses();
}

void PacerPolicy::wrap(Component& wrapper) {
    stack_.wrap(wrapper, std::bind_front(&PacerPolicy::create, this));
    wrappers_ += "or its wrapper " + wrapper.identity() + ' ';
}

tenon_status PacerPolicy::create(const T& table, const tenon_host* host, void** pacer) const {
    return table.create(host, &shape_, pacer);
}

std::string PacerPolicy::blame(std::string_view deed, std::string_view clause) const {
    return component_.blame(wrappers_ + std::string(deed), clause);
}

std::span<const tenon_pacer_piece> PacerPolicy::next(const tenon_pacer_load& load) {
    const tenon_pacer_piece* pieces = nullptr;
    std::size_t count = 0;
    if (!component_.ok_unless(TENON_RETRY, stack_.call(&T::next, &load, &pieces, &count), "next")) return {};
    if (pieces == nullptr && count != 0)
        throw Error(blame("has handed out a chunk at a null address", "pacer.h, next: returns `*count` pieces"));
    if (Meter* meter = component_.meter()) {
        for (const tenon_pacer_piece& piece : std::span(pieces, count))
            meter->add(Meter::chunk, piece.bytes, {}, &piece == pieces ? 1 : 0);
    }
    return {pieces, count};
}

}  // namespace tenon::framework
