#pragma once

#include "base/team/half_floats.hpp"
#include "base/team/pacer_tensor.hpp"
#include "mca_params/registry.hpp"

#include <map>
#include <optional>

namespace tenon::base {

/// Turns chunks of floats into 16 bits and back, with error feedback: Seide et al., "1-bit stochastic gradient
/// descent", Interspeech 2014. It works on one chunk at a time, through its calls in the order below.
///
/// A chunk is cut into one share for each rank, and each share into blocks, which never span two tensors. A block
/// travels as its scale and then its halves. An element that is `out_of_range` on any rank has a sum that is too, so
/// all ranks learn which elements they must add as floats.
class Compressor {
public:
    explicit Compressor(const params::Registry& parameters);

    /// Once for each chunk, in order. Returns whether to compress it, alike on all ranks.
    bool begin(const Chunk& chunk);

    /// Returns the 16-bit words that each share takes, with its padding.
    std::size_t divide(const Chunk& chunk, std::size_t ranks);

    void pack(std::span<std::uint16_t> shares) const;

    /// `parts` has every rank's version of this rank's share. Their sum replaces that share, and its rounding is
    /// carried too.
    void sum(std::size_t rank, std::span<const std::uint16_t> parts, std::span<std::uint16_t> shares) const;

    /// Stores the sums in the tensors. Returns the elements whose sums are out of range, which keep this rank's values.
    [[nodiscard]] std::vector<float*> unpack(std::span<const std::uint16_t> shares) const;

private:
    struct Carry {
        std::vector<float> errors;
        std::uint64_t sums = 0;
    };

    struct Block {
        std::span<float> values;
        float* errors;
        std::size_t share;
        std::size_t offset;  ///< of its scale in the share
    };

    /// Leaves the scale of `values`, and their halves, in the block's place.
    void pack(const Block& block, std::span<const float> values, std::span<std::uint16_t> shares) const;

    bool is_on_;
    HalfFormat format_;
    double probability_;
    std::uint64_t seed_;
    std::map<TensorKey, Carry> carries_;
    std::vector<Block> blocks_;
    std::size_t share_size_ = 0;
};

}  // namespace tenon::base
