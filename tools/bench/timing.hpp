#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <vector>

namespace tenon::tools {

struct Sampling {
    int samples = 101;                                                ///< slow operations get fewer, but at least seven
    std::chrono::nanoseconds batch = std::chrono::microseconds(400);  ///< the least time of one
};

struct Timing {
    std::int64_t repeats = 1;         ///< in a sample
    std::vector<double> nanoseconds;  ///< of one operation in each sample, rising

    /// By the nearest rank.
    [[nodiscard]] double percentile(double percent) const {
        const auto rank = static_cast<std::size_t>(std::ceil(percent / 100 * static_cast<double>(nanoseconds.size())));
        return nanoseconds.at(std::max<std::size_t>(rank, 1) - 1);
    }
};

/// `time_batch(repeats)` returns seconds.
template <class TimeBatch>
Timing time_in_batches(const Sampling& sampling, TimeBatch time_batch) {
    const double least = std::chrono::duration<double>(sampling.batch).count();
    Timing timing;
    while (std::min(time_batch(timing.repeats), time_batch(timing.repeats)) < least) timing.repeats *= 2;
    const double patience = sampling.samples * std::max(2 * least, 0.0008);
    for (double spent = 0;
         std::ssize(timing.nanoseconds) < sampling.samples && (spent < patience || timing.nanoseconds.size() < 7);) {
        const double seconds = time_batch(timing.repeats);
        timing.nanoseconds.push_back(1e9 * seconds / static_cast<double>(timing.repeats));
        spent += seconds;
    }
    std::ranges::sort(timing.nanoseconds);
    return timing;
}

}  // namespace tenon::tools
