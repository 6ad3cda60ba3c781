// A comparison with a number, as the conditions of rules and of sections have it: <4K, >=64, =2..8.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string_view>

namespace tenon::params {

/// Both bounds are inclusive.
struct Range {
    [[nodiscard]] bool contains(std::uint64_t value) const { return least <= value && value <= most; }
    [[nodiscard]] bool is_empty() const { return least > most; }
    [[nodiscard]] Range within(Range other) const { return {std::max(least, other.least), std::min(most, other.most)}; }

    std::uint64_t least = 1;
    std::uint64_t most = std::numeric_limits<std::uint64_t>::max();
};

/// Throws std::invalid_argument. With `is_size`, the numbers may have units.
Range parse_range(std::string_view comparison, std::string_view value, bool is_size);

}  // namespace tenon::params
