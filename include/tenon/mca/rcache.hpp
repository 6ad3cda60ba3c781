// The C++ adapter for registration caches. rcache.h has the contract of each method.
//
//     static int query(Host);
//     T(Host, const tenon_registrar&);
//     tenon_region* acquire(void* address, std::size_t size);
//     void release(tenon_region*);
//     void invalidate(void* address, std::size_t size);   // optional
//     tenon_rcache_counters counters();                     // optional
//     void manage(void* address, std::size_t size);       // optional
#pragma once

#include <tenon/mca/rcache.h>
#include <tenon/mca/adapter.hpp>

#include <cstddef>

namespace tenon::mca {
namespace detail {

template <class T>
constexpr tenon_rcache_table make_rcache_table() {
    using Self = Instance<T>;
    tenon_rcache_table table{};
    table.header = TENON_RCACHE_HEADER;
    table.query = Self::query;
    table.create = [](const tenon_host* host, const tenon_registrar* registrar, void** self) {
        return Self::create(host, self, *registrar);
    };
    table.destroy = Self::destroy;
    if constexpr (!Wrapper<T> || requires { &T::acquire; }) {
        table.acquire = [](void* self, void* address, std::size_t size, tenon_region** region) {
            return Self::call(self, [&](T& cache) { *region = cache.acquire(address, size); });
        };
    }
    if constexpr (!Wrapper<T> || requires { &T::release; }) {
        table.release = [](void* self, tenon_region* region) {
            Self::notify(self, [&](T& cache) { cache.release(region); });
        };
    }
    if constexpr (requires(T& cache, void* address) { cache.invalidate(address, std::size_t{}); }) {
        table.invalidate = [](void* self, void* address, std::size_t size) {
            Self::notify(self, [&](T& cache) { cache.invalidate(address, size); });
        };
    }
    if constexpr (requires(T& cache) { cache.counters(); }) {
        table.counters = [](void* self, tenon_rcache_counters* counts) {
            Self::notify(self, [&](T& cache) { fill_in(counts, cache.counters()); });
        };
    }
    if constexpr (requires(T& cache, void* address) { cache.manage(address, std::size_t{}); }) {
        table.manage = [](void* self, void* address, std::size_t size) {
            Self::notify(self, [&](T& cache) { cache.manage(address, size); });
        };
    }
    return table;
}

}  // namespace detail

template <class T>
inline constexpr tenon_rcache_table rcache_table = detail::make_rcache_table<T>();

template <class T>
constexpr tenon_component rcache(const Identity& identity) {
    return detail::describe<T>("rcache", identity, rcache_table<T>.header);
}

}  // namespace tenon::mca
