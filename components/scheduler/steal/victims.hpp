#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace tenon::steal {

/// The other workers, nearest first. Equally near ones come in a circle that starts after `thief`, so that thieves
/// spread out.
template <class Distance>
std::vector<std::uint32_t> victims_of(int thief, int workers, Distance distance) {
    std::vector<std::pair<int, int>> by_distance;
    for (int step = 1; step < workers; ++step)
        by_distance.emplace_back(distance(thief, (thief + step) % workers), step);
    std::ranges::sort(by_distance);
    std::vector<std::uint32_t> victims;
    victims.reserve(by_distance.size());
    for (const auto& [its_distance, step] : by_distance)
        victims.push_back(static_cast<std::uint32_t>((thief + step) % workers));
    return victims;
}

}  // namespace tenon::steal
