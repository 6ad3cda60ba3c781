#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace tenon::tools {

/// Of one operation, in seven batches of at least 5 ms. `time_batch(repeats)` returns seconds.
template <class TimeBatch>
double median_nanoseconds(TimeBatch time_batch) {
    std::int64_t repeats = 1;
    while (std::min(time_batch(repeats), time_batch(repeats)) < 0.005) repeats *= 2;
    std::array<double, 7> seconds{};
    for (double& batch : seconds) batch = time_batch(repeats);
    std::ranges::sort(seconds);
    return 1e9 * seconds[seconds.size() / 2] / static_cast<double>(repeats);
}

}  // namespace tenon::tools
