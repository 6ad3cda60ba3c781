#include "tools/check/cases/random_tensors.hpp"

namespace tenon::check::bare {

std::uint64_t kind_for(std::size_t size_index, std::uint64_t variant) {
    const std::uint64_t low = (size_index + 1) << 8;
    const std::array<std::uint64_t, 8> kinds = {
        low, low | 1, low | 1U << 16, low | 1ULL << 32, low | 1ULL << 48, low | 1ULL << 63, low << 32, 0};
    return kinds.at(variant);
}

std::uint64_t handy_size(Standalone& standalone, const BarePacer::Options& options) {
    standalone.scope.trying("single tensors of bytes, of each power of two");
    BarePacer pacer(standalone, options);
    for (std::uint64_t size = 1;; size *= 2) {
        pacer.add({size, 1});
        if (pacer.drain() >= 8 || size == std::uint64_t{1} << 34) return size;
    }
}

BarePacer::Tensor RandomTensors::make_tensor() {
    constexpr std::array<std::int32_t, 10> priorities = {0, 1, -1, 2, 64, -129, 256, 70'000, INT32_MIN, INT32_MAX};
    std::uint64_t fixed = mix_.fixed;
    const auto draw = [&](bool varies, std::uint64_t range) { return (varies ? random_() : fixed >>= 8) % range; };
    const std::size_t index = draw(mix_.varies_element, element_sizes.size());
    const std::uint64_t most = largest_ >> draw(mix_.varies_size, static_cast<std::uint64_t>(std::bit_width(largest_)));
    const std::uint64_t bytes = draw(mix_.varies_size, 3) == 0 ? most : random_() % most;
    return {.elements = std::max<std::uint64_t>(1, bytes / element_sizes.at(index)),
            .element_size = element_sizes.at(index),
            .kind = kind_for(index, draw(mix_.varies_kind, 8)),
            .priority = mix_.grows_urgent ? -static_cast<std::int32_t>(steps_ % 1000)
                                          : priorities.at(draw(mix_.varies_priority, priorities.size()))};
}

void RandomTensors::step() {
    if (steps_++ % 200 == 0) {
        mix_ = {random_(),           one_in(2), !one_in(3), one_in(2), one_in(2), one_in(4), one_in(2) ? 200U : 8U,
                one_in(2) ? 20U : 1U};
    }
    if (pacer.tensors() < mix_.most_tensors) pacer.add(make_tensor());
    if (has_gaps && one_in(64)) pacer.skip_ids((std::uint64_t{1} << random_() % 34) - 1);
    if (one_in(mix_.steps_per_plan)) pacer.take_chunks();
    if (pacer.in_flight() != 0 && one_in(2)) {
        pacer.end_chunks(one_in(8) ? 1 + random_() % pacer.in_flight() : 1);
        pacer.take_chunks();
    }
    if (one_in(400)) pacer.drain();
}

void RandomTensors::run(const TimeBudget& budget) {
    while (steps_ < 400 || steps_ % 64 != 0 || !budget.is_spent()) step();
    pacer.drain();
    for (int more = 0; more < 20; ++more) pacer.add(make_tensor());
    pacer.take_chunk();
}

}  // namespace tenon::check::bare
