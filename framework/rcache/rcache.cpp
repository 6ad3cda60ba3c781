#include "framework/rcache/rcache.hpp"

#include "framework/selection.hpp"

namespace tenon::framework {

const Framework& rcache_framework() {
    using T = tenon_rcache_table;
    static const Framework framework{
        .name = "rcache",
        .help = "How long memory registrations live: components to prefer (a,b) or to exclude (^a,b).",
        .uniform = false,
        .header = TENON_RCACHE_HEADER,
        .entries = {
            TENON_REQUIRED(T, query),
            TENON_REQUIRED(T, create),
            TENON_REQUIRED(T, destroy),
            TENON_REQUIRED(T, acquire),
            TENON_REQUIRED(T, release),
            TENON_OPTIONAL(T, invalidate, [](void*, void*, std::size_t) {}),
            TENON_OPTIONAL(T, counters, [](void*, tenon_rcache_counters*) {}),
        }};
    return framework;
}

Rcache::Rcache(Component& component, const tenon_registrar& registrar)
    : table_(component.table().as<tenon_rcache_table>()), registrar_(registrar) {
    accept_or_decline(table_.create(component.host().table(), &registrar_, &instance_));
}

}  // namespace tenon::framework
