// The C++ adapter for barriers. barrier.h has the contract of each method.
//
//     static Offer query(Host, const tenon_team_shape&);
//     T(Host, Team);
//     bool start(std::uint64_t number);   // true when complete
//     bool test();
//     void cancel();                      // optional
//     bool wait();                        // optional
//     std::uint32_t round() const noexcept;   // optional
#pragma once

#include <tenon/mca/barrier.h>
#include <tenon/mca/team.hpp>

#include <cstdint>

namespace tenon::mca {
namespace detail {

template <class T>
constexpr tenon_barrier_table make_barrier_table() {
    tenon_barrier_table table{};
    table.header = TENON_BARRIER_HEADER;
    add_team_entries<T>(table);
    table.start = [](void* self, std::uint64_t number) {
        return Instance<T>::call(self, [&](T& barrier) { return done_or_pending(barrier.start(number)); });
    };
    if constexpr (requires(const T& barrier) { barrier.round(); }) {
        table.round = [](void* self) noexcept -> std::uint32_t {
            return static_cast<Instance<T>*>(self)->object.round();
        };
    }
    return table;
}

}  // namespace detail

template <class T>
inline constexpr tenon_barrier_table barrier_table = detail::make_barrier_table<T>();

template <class T>
constexpr tenon_component barrier(const Identity& identity) {
    return detail::describe<T>("barrier", identity, barrier_table<T>.header);
}

}  // namespace tenon::mca
