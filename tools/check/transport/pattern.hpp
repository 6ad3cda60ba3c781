// The data that the transport cases move, and the guard bytes around it.
#pragma once

#include "utils/bytes.hpp"
#include "utils/hash.hpp"

#include <fmt/core.h>

#include <cstdint>
#include <cstring>
#include <string>

namespace tenon::check::bare {

/// An endless sequence of bytes, either pseudo-random or all the same.
class Pattern {
public:
    static constexpr Pattern random(std::uint64_t first, std::uint64_t second = 0, std::uint64_t third = 0) {
        return {utils::mix(utils::mix(utils::mix(utils::mix(1, first), second), third), 0), 0x9e3779b97f4a7c15};
    }
    static constexpr Pattern constant(std::uint8_t byte) { return {std::uint64_t{byte} * 0x0101010101010101, 0}; }

    [[nodiscard]] constexpr std::uint64_t word(std::size_t index) const {
        const std::uint64_t sum = (start_ + index) * factor_;
        return start_ ^ sum ^ (sum >> 29);
    }

    void fill(std::span<std::byte> bytes) const {
        const std::size_t words = bytes.size() / 8;
        for (std::size_t index = 0; index < words; ++index) {
            const std::uint64_t value = word(index);
            std::memcpy(bytes.data() + 8 * index, &value, 8);
        }
        for (std::size_t index = 8 * words; index < bytes.size(); ++index) bytes[index] = byte(index);
    }

    /// Describes the first byte that differs from the pattern. Returns an empty string if none does.
    [[nodiscard]] std::string difference(utils::Bytes bytes) const {
        std::size_t index = 0;
        for (std::uint64_t value = 0; index + 8 <= bytes.size(); index += 8) {
            std::memcpy(&value, bytes.data() + index, 8);
            if (value != word(index / 8)) break;
        }
        while (index < bytes.size() && bytes[index] == byte(index)) ++index;
        if (index == bytes.size()) return {};
        return fmt::format("byte {} is {:#04x}, and not {:#04x}", index, std::to_integer<int>(bytes[index]),
                           std::to_integer<int>(byte(index)));
    }

private:
    constexpr Pattern(std::uint64_t start, std::uint64_t factor) : start_(start), factor_(factor) {}

    [[nodiscard]] std::byte byte(std::size_t index) const {
        const std::uint64_t value = word(index / 8);
        return utils::bytes_of(value)[index % 8];
    }

    std::uint64_t start_;
    std::uint64_t factor_;
};

/// Fills the bytes around a buffer, and a buffer that the transport has given back.
inline constexpr Pattern guard = Pattern::constant(0xa5);
inline constexpr std::size_t guard_size = 64;

}  // namespace tenon::check::bare
