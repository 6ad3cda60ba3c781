#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace tenon::utils {

/// Formats ascending numbers as "0-3,8". After `most` ranges it only counts the rest, as in "0-3,8 and 5 more".
inline std::string as_ranges(std::span<const int> numbers, std::size_t most = SIZE_MAX) {
    std::string text;
    for (std::size_t index = 0; index < numbers.size(); ++index, --most) {
        if (most == 0) return text + " and " + std::to_string(numbers.size() - index) + " more";
        const int first = numbers[index];
        while (index + 1 < numbers.size() && numbers[index + 1] == numbers[index] + 1) ++index;
        text += (text.empty() ? "" : ",") + std::to_string(first);
        if (numbers[index] > first) text += '-' + std::to_string(numbers[index]);
    }
    return text;
}

/// "rank 5" or "ranks 0-3,8".
inline std::string name_ranks(std::span<const int> ranks) {
    return (ranks.size() == 1 ? "rank " : "ranks ") + as_ranges(ranks, 16);
}

}  // namespace tenon::utils
