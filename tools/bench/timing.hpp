// Times an operation in samples. A sample is a batch of repetitions that is long enough for the clock to measure.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <vector>

namespace tenon::tools {

struct Sampling {
    int samples = 101;                                                ///< slow operations get fewer, but at least seven
    std::chrono::nanoseconds batch = std::chrono::microseconds(400);  ///< the minimum duration of a sample
};

struct Timing {
    std::int64_t repeats = 1;         ///< operations in each sample
    std::vector<double> nanoseconds;  ///< the time per operation of each sample, in ascending order

    /// Uses the nearest-rank method.
    [[nodiscard]] double percentile(double percent) const {
        const auto rank = static_cast<std::size_t>(std::ceil(percent / 100 * static_cast<double>(nanoseconds.size())));
        return nanoseconds.at(std::max<std::size_t>(rank, 1) - 1);
    }
};

/// Doubles the batch size until a batch takes `sampling.batch`, and then collects the samples. `time_batch(repeats)`
/// must run the operation that often, and return the elapsed seconds.
template <class TimeBatch>
Timing time_in_batches(const Sampling& sampling, TimeBatch time_batch) {
    const double least = std::chrono::duration<double>(sampling.batch).count();
    Timing timing;
    while (std::min(time_batch(timing.repeats), time_batch(timing.repeats)) < least) timing.repeats *= 2;
    const double time_limit = sampling.samples * std::max(2 * least, 0.0008);
    for (double spent = 0;
         std::ssize(timing.nanoseconds) < sampling.samples && (spent < time_limit || timing.nanoseconds.size() < 7);) {
        const double seconds = time_batch(timing.repeats);
        timing.nanoseconds.push_back(1e9 * seconds / static_cast<double>(timing.repeats));
        spent += seconds;
    }
    std::ranges::sort(timing.nanoseconds);
    return timing;
}

}  // namespace tenon::tools
