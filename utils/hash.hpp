// A hash that is the same in every process, for telling whether ranks agree. It is not cryptographic.
#pragma once

#include <cstdint>
#include <string_view>

namespace tenon::utils {

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
    const std::uint64_t product = hash * 0x9e3779b97f4a7c15U;
    return (product ^ product >> 32) + value;
}

constexpr std::uint64_t mix(std::uint64_t hash, std::string_view text) {
    for (const char letter : text) hash = mix(hash, static_cast<unsigned char>(letter));
    return mix(hash, text.size());
}

}  // namespace tenon::utils
