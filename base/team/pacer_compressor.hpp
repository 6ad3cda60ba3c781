#pragma once

#include "base/team/half_floats.hpp"
#include "base/team/pacer_tensor.hpp"
#include "mca_params/registry.hpp"

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace tenon::base {

/// Compresses chunks of floats to 16 bits and back, with error feedback: Seide et al., "1-bit stochastic gradient
/// descent", Interspeech 2014. It works on one chunk at a time. Call the public functions in the order in which they
/// are declared.
///
/// A chunk is cut into one share for each rank, and each share into blocks, which never span two tensors. A block is
/// sent as its scale followed by its 16-bit values. If an element is `out_of_range` on any rank, so is its sum. All
/// ranks thus learn which elements they must add as floats.
class Compressor {
public:
    explicit Compressor(const params::Registry& parameters);

    /// Called once for each chunk, in order. Returns whether to compress the chunk, which is the same on all ranks.
    bool begin(const Chunk& chunk);

    /// Cuts the chunk into shares. Returns the size of a share in 16-bit words, padding included.
    std::size_t divide(const Chunk& chunk, std::size_t ranks);

    /// Writes this rank's values to all the shares.
    void pack(std::span<std::uint16_t> shares) const;

    /// `parts` holds every rank's version of this rank's share. Their sum replaces that share in `shares`, and its
    /// rounding error is fed back too.
    void sum(std::size_t rank, std::span<const std::uint16_t> parts, std::span<std::uint16_t> shares) const;

    /// Stores the sums in the tensors. Returns the elements whose sums are out of range, which still hold this rank's
    /// values.
    [[nodiscard]] std::vector<float*> unpack(std::span<const std::uint16_t> shares) const;

private:
    /// What is kept for a tensor's name from one allreduce to the next.
    struct Residual {
        std::vector<float> errors;
        std::uint64_t sums = 0;  ///< how many allreduces of it have begun
    };

    struct Block {
        std::span<float> values;
        float* errors;
        std::size_t share;
        std::size_t offset;  ///< where its scale is in the share, in words
    };

    /// Writes the scale of `values`, and their 16-bit forms, at the block's place in `shares`.
    void pack(const Block& block, std::span<const float> values, std::span<std::uint16_t> shares) const;

    bool is_on_;
    HalfFormat format_;
    double probability_;
    std::uint64_t seed_;
    std::map<TensorKey, Residual> residuals_;
    std::vector<Block> blocks_;
    std::size_t share_size_ = 0;
};

}  // namespace tenon::base
