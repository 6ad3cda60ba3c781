#include "base/rma/free_ranges.hpp"

#include "test/support/property.hpp"

#include <algorithm>

namespace tenon::base {
namespace {

constexpr std::size_t total = 256;

std::optional<std::size_t> first_fit(const std::string& map, std::size_t size, std::size_t alignment,
                                     std::size_t lowest) {
    for (std::size_t offset = 0; offset + size <= total; offset += alignment) {
        if (offset >= lowest && map.substr(offset, size) == std::string(size, '.')) return offset;
    }
    return std::nullopt;
}

RC_GTEST_PROP(FreeRanges, MatchesAMapOfEveryByte, ()) {
    FreeRanges ranges(total);
    std::string map(total, '.');
    std::vector<std::pair<std::size_t, std::size_t>> taken;
    for (int step = 0; step < 60; ++step) {
        if (!taken.empty() && *rc::gen::inRange(0, 3) == 0) {
            std::swap(taken.back(), taken[*rc::gen::inRange<std::size_t>(0, taken.size())]);
            const auto [offset, size] = taken.back();
            taken.pop_back();
            map.replace(offset, size, size, '.');
            const FreeRanges::Range merged = ranges.give_back(offset, size);
            RC_ASSERT(merged.begin == map.rfind('#', offset) + 1);
            RC_ASSERT(merged.end == std::min(map.find('#', offset), total));
            continue;
        }
        const auto size = *rc::gen::inRange<std::size_t>(1, 40);
        const auto alignment = *rc::gen::element<std::size_t>(1U, 4U, 32U);
        const auto lowest = *rc::gen::inRange<std::size_t>(0, 100);
        const std::optional<std::size_t> offset = ranges.take(size, alignment, lowest);
        RC_ASSERT(offset.value_or(total) == first_fit(map, size, alignment, lowest).value_or(total));
        if (!offset) continue;
        map.replace(*offset, size, size, '#');
        taken.emplace_back(*offset, size);
    }
}

}  // namespace
}  // namespace tenon::base
