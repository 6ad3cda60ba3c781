// The C++ adapter for pacers. pacer.h has the contract of each method.
//
//     static int query(Host, const tenon_team_shape&);
//     T(Host, const tenon_team_shape&);
//     void add(const tenon_pacer_tensor&);
//     std::span<const tenon_pacer_piece> next(const tenon_pacer_load&);   // empty if nothing should go now
#pragma once

#include <tenon/mca/pacer.h>
#include <tenon/mca/adapter.hpp>

#include <cstddef>
#include <span>

namespace tenon::mca {
namespace detail {

template <class T>
constexpr tenon_pacer_table make_pacer_table() {
    using Self = Instance<T>;
    tenon_pacer_table table{};
    table.header = TENON_PACER_HEADER;
    table.query = [](const tenon_host* host, const tenon_team_shape* shape, std::int32_t* priority) {
        return guard(host, [&] { *priority = T::query(Host(host), *shape); });
    };
    table.create = [](const tenon_host* host, const tenon_team_shape* shape, void** self) {
        return Self::create(host, self, *shape);
    };
    table.destroy = Self::destroy;
    if constexpr (!Wrapper<T> || requires { &T::add; }) {
        table.add = [](void* self, const tenon_pacer_tensor* tensor) {
            return Self::call(self, [&](T& pacer) { pacer.add(*tensor); });
        };
    }
    if constexpr (!Wrapper<T> || requires { &T::next; }) {
        table.next = [](void* self, const tenon_pacer_load* load, const tenon_pacer_piece** pieces,
                        std::size_t* count) {
            return Self::call(self, [&](T& pacer) -> tenon_status {
                const std::span<const tenon_pacer_piece> chunk = pacer.next(*load);
                *pieces = chunk.data();
                *count = chunk.size();
                return chunk.empty() ? TENON_RETRY : TENON_OK;
            });
        };
    }
    return table;
}

}  // namespace detail

template <class T>
inline constexpr tenon_pacer_table pacer_table = detail::make_pacer_table<T>();

template <class T>
constexpr tenon_component pacer(const Identity& identity) {
    return detail::describe<T>("pacer", identity, pacer_table<T>.header);
}

}  // namespace tenon::mca
