// Who signals whom in an n-way dissemination barrier (Hoefler, Mehlan, Mietke and Rehm, 2006).
#pragma once

#include <cstdint>
#include <vector>

namespace tenon::dissemination {

/// For each round r, the distances i(radix+1)^r for i from 1 to radix. A rank signals the ranks that far ahead, and
/// waits for those that far behind. Written in base radix+1, every distance below `ranks` is a sum with one term from
/// each round, so every rank learns of every other's arrival. A larger distance is in no such sum, and is left
/// out.
inline std::vector<std::vector<int>> schedule(int ranks, int radix) {
    std::vector<std::vector<int>> rounds;
    for (std::int64_t stride = 1; stride < ranks; stride *= radix + 1) {
        std::vector<int>& distances = rounds.emplace_back();
        for (int i = 1; i <= radix && i * stride < ranks; ++i) distances.push_back(static_cast<int>(i * stride));
    }
    return rounds;
}

}  // namespace tenon::dissemination
