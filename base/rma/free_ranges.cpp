#include "base/rma/free_ranges.hpp"

#include "utils/pages.hpp"

#include <algorithm>
#include <iterator>

namespace tenon::base {

std::optional<std::size_t> FreeRanges::take(std::size_t size, std::size_t alignment, std::size_t lowest) {
    for (const auto& range : free_) {
        const auto [begin, end] = range;  // a copy, since it is erased below
        const std::size_t offset = utils::round_up(std::max(begin, lowest), alignment);
        if (offset >= end || size > end - offset) continue;
        free_.erase(begin);
        if (begin < offset) free_.emplace(begin, offset);
        if (offset + size < end) free_.emplace(offset + size, end);
        return offset;
    }
    return std::nullopt;
}

FreeRanges::Range FreeRanges::give_back(std::size_t offset, std::size_t size) {
    Range merged{.begin = offset, .end = offset + size};
    auto next = free_.lower_bound(offset);
    if (next != free_.end() && next->first == merged.end) {
        merged.end = next->second;
        next = free_.erase(next);
    }
    if (next != free_.begin() && std::prev(next)->second == offset) merged.begin = std::prev(next)->first;
    free_[merged.begin] = merged.end;
    return merged;
}

}  // namespace tenon::base
