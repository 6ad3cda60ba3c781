#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace tenon::guest {

/// An index below 256 for an MPI handle, which is a pointer in Open MPI and an integer in MPICH.
template <class Handle>
std::size_t hash_of(Handle handle) {
    std::uint64_t bits = 0;
    if constexpr (std::is_pointer_v<Handle>) {
        bits = reinterpret_cast<std::uintptr_t>(handle);
    } else {
        bits = static_cast<std::uint32_t>(handle);
    }
    return bits * 0x9e3779b97f4a7c15U >> 56;
}

}  // namespace tenon::guest
