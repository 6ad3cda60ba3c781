// Tensors for the cases of pacers.
#pragma once

#include "tools/check/cases/bare_pacer.hpp"

#include <random>

namespace tenon::check::bare {

inline constexpr std::array<std::uint64_t, 10> element_sizes = {4, 1, 2, 8, 3, 12, 16, 5000, 65536, (5 << 20) + 8};

/// One of eight kinds for that index of `element_sizes`. They differ only in a low bit or only in high bits, and the
/// last is 0.
std::uint64_t kind_for(std::size_t size_index, std::uint64_t variant);

/// The largest power of two that the pacer sends in a few chunks. It bounds the work, however small its chunks are.
std::uint64_t handy_size(Standalone& standalone, const BarePacer::Options& options);

/// Gives a pacer random tensors, and calls it in every order that the host may.
class RandomTensors {
public:
    RandomTensors(Standalone& standalone, const BarePacer::Options& options, unsigned seed = 1)
        : pacer(standalone, options), largest_(handy_size(standalone, options)), random_(seed) {}

    void step();

    /// It leaves the pacer with tensors, which `destroy` must cope with.
    void run(const TimeBudget& budget);

    BarePacer pacer;
    bool has_gaps = false;  ///< between the ids

private:
    /// What holds for a few hundred steps. Tensors that are alike can be fused, and others must not be.
    struct Mix {
        std::uint64_t fixed;  ///< the source of the properties that do not vary
        bool varies_element;
        bool varies_size;
        bool varies_kind;
        bool varies_priority;
        bool grows_urgent;
        std::size_t most_tensors;
        std::uint64_t steps_per_plan;
    };

    bool one_in(std::uint64_t count) { return random_() % count == 0; }
    BarePacer::Tensor make_tensor();

    std::uint64_t largest_;
    std::mt19937_64 random_;
    std::uint64_t steps_ = 0;
    Mix mix_{};
};

}  // namespace tenon::check::bare
