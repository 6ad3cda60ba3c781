#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace tenon::steal {

/// The order in which `thief` tries to steal from the other workers: nearest first. Workers at the same distance come
/// in cyclic order, starting after `thief`, so that different thieves try different victims first.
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
