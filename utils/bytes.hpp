// Plain values as bytes, and back.
#pragma once

#include <tenon/mca/copy.h>

#include <cstddef>
#include <cstring>
#include <span>
#include <stdexcept>
#include <type_traits>

namespace tenon::utils {

using Bytes = std::span<const std::byte>;

template <class T>
    requires std::is_trivially_copyable_v<T>
Bytes bytes_of(const T& value) {
    return std::as_bytes(std::span(&value, 1));
}

/// Removes a T from the front of `bytes`.
template <class T>
    requires std::is_trivially_copyable_v<T>
T take(Bytes& bytes) {
    if (bytes.size() < sizeof(T)) throw std::length_error("a message from another rank is cut short");
    T value;
    std::memcpy(&value, bytes.data(), sizeof(T));
    bytes = bytes.subspan(sizeof(T));
    return value;
}

inline void copy_bytes(void* target, Bytes source) { tenon_copy(target, source.data(), source.size()); }

}  // namespace tenon::utils
