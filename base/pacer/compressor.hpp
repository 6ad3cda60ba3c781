#pragma once

#include "base/pacer/half_floats.hpp"
#include "base/pacer/tensor.hpp"
#include "mca_params/registry.hpp"

#include <map>
#include <optional>

namespace tenon::base {

/// Turns chunks of floats into 16 bits and back, with error feedback: Seide et al., "1-bit stochastic gradient
/// descent", Interspeech 2014. Positions count the chunk's elements.
class Compressor {
public:
    explicit Compressor(const params::Registry& parameters);

    /// Once for each chunk, in order. Returns whether to compress it, alike on all ranks. One that is not compressed
    /// takes in the error that it has carried.
    bool begin(const Chunk& chunk);

    void pack(const Chunk& chunk, std::uint16_t* halves);

    /// Sums `parts`, which lie end to end, for the `count` positions from `first`. That rounding is carried too.
    void sum(const Chunk& chunk, std::size_t first, std::size_t count, std::span<const std::uint16_t> parts,
             std::size_t part_size, std::uint16_t* result);

    void unpack(const Chunk& chunk, const std::uint16_t* halves) const;

private:
    struct Carry {
        std::vector<float> errors;
        std::uint64_t sums = 0;
    };

    [[nodiscard]] float* errors_of(const Piece& piece) {
        return &carries_.at(piece.tensor->key).errors[piece.offset / sizeof(float)];
    }

    std::optional<HalfFormat> format_;
    double probability_;
    std::uint64_t seed_;
    std::map<TensorKey, Carry> carries_;
};

}  // namespace tenon::base
