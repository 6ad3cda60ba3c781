#include "base/team/pacer_compressor.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

namespace tenon::base {
namespace {

constexpr std::size_t largest_block = 256;  // elements

std::span<float> floats_of(const Piece& piece) {
    return {reinterpret_cast<float*>(piece.bytes().data()), piece.size / sizeof(float)};
}

bool is_sum_of_floats(const TensorDesc& desc) {
    return desc.reduction == detail::Reduction::sum && desc.element.kind == detail::ElementType::floating_point &&
           desc.element.size == sizeof(float);
}

/// Hashes the seeds to a number in [0, 1), so that all ranks draw the same.
double draw(std::initializer_list<std::uint64_t> seeds) {
    std::uint64_t hash = 1;
    for (const std::uint64_t seed : seeds) hash = utils::mix(utils::mix(hash, seed), std::uint64_t{0});
    return static_cast<double>(utils::mix(hash, std::uint64_t{0}) >> 11) * 0x1p-53;
}

}  // namespace

Compressor::Compressor(const params::Registry& parameters)
    : is_on_(parameters["pacer_compression"].text != "off" && parameters["pacer_compression_probability"].real > 0),
      format_(parameters["pacer_compression"].text == "bf16" ? HalfFormat::bf16 : HalfFormat::fp16),
      probability_(parameters["pacer_compression_probability"].real),
      seed_(static_cast<std::uint64_t>(parameters["pacer_compression_seed"].integer)) {}

bool Compressor::begin(const Chunk& chunk) {
    const Piece& first = chunk.front();
    if (!is_on_ || !is_sum_of_floats(first.tensor->desc)) return false;
    for (const Piece& piece : chunk) {
        if (piece.offset != 0) continue;
        Residual& residual = residuals_[piece.tensor->key];
        if (residual.errors.size() != piece.tensor->desc.count)
            residual.errors = std::vector<float>(piece.tensor->desc.count);
        ++residual.sums;
    }
    return draw({seed_, first.tensor->key.second, residuals_.at(first.tensor->key).sums, first.offset}) < probability_;
}

std::size_t Compressor::divide(const Chunk& chunk, std::size_t ranks) {
    const std::size_t each = (size_of(chunk) / sizeof(float) + ranks - 1) / ranks;
    blocks_.clear();
    share_size_ = 0;
    std::size_t position = 0;  // among the chunk's elements
    std::size_t offset = 0;
    for (const Piece& piece : chunk) {
        float* errors = &residuals_.at(piece.tensor->key).errors[piece.offset / sizeof(float)];
        for (std::span<float> rest = floats_of(piece); !rest.empty();) {
            if (position % each == 0) offset = 0;
            const std::size_t size = std::min({rest.size(), largest_block, each - position % each});
            blocks_.push_back({rest.first(size), errors, position / each, offset});
            rest = rest.subspan(size);
            errors += size;
            position += size;
            offset += 1 + size;
            share_size_ = std::max(share_size_, offset);
        }
    }
    return share_size_;
}

void Compressor::pack(const Block& block, std::span<const float> values, std::span<std::uint16_t> shares) const {
    std::uint16_t* const words = &shares[block.share * share_size_ + block.offset];
    const std::int16_t scale = scale_for(format_, values);
    words[0] = static_cast<std::uint16_t>(scale);
    narrow(format_, scale, values, block.errors, words + 1);
}

void Compressor::pack(std::span<std::uint16_t> shares) const {
    std::ranges::fill(shares, 0);
    for (const Block& block : blocks_) pack(block, block.values, shares);
}

void Compressor::sum(std::size_t rank, std::span<const std::uint16_t> parts, std::span<std::uint16_t> shares) const {
    std::array<float, largest_block> sums;
    for (const Block& block : std::ranges::equal_range(blocks_, rank, {}, &Block::share)) {
        for (std::size_t at = block.offset; at < parts.size(); at += share_size_) {
            (at == block.offset ? widen : widen_and_add)(format_, static_cast<std::int16_t>(parts[at]),
                                                         parts.subspan(at + 1, block.values.size()), sums.data());
        }
        pack(block, std::span(sums).first(block.values.size()), shares);
    }
}

// An error that exceeds the magnitudes of the value and the sum together is left over from a step with a different
// scale, and would bias all later steps. So it is dropped, as is the error of an element whose sum is out of range.
std::vector<float*> Compressor::unpack(std::span<const std::uint16_t> shares) const {
    std::vector<float*> left_out;
    std::array<float, largest_block> sums;
    for (const Block& block : blocks_) {
        const std::span<const std::uint16_t> words = shares.subspan(block.share * share_size_ + block.offset);
        widen(format_, static_cast<std::int16_t>(words[0]), words.subspan(1, block.values.size()), sums.data());
        float* const values = block.values.data();
        float* const errors = block.errors;
        int nans = 0;
#pragma omp simd reduction(+ : nans)
        for (std::size_t i = 0; i < block.values.size(); ++i) {
            const float error = errors[i];
            errors[i] = std::abs(error) <= std::abs(values[i]) + std::abs(sums[i]) ? error : 0;
            nans += std::isnan(sums[i]) ? 1 : 0;
        }
        for (std::size_t i = 0; nans != 0 && i < block.values.size(); ++i) {
            if (!std::isnan(sums[i])) continue;
            sums[i] = values[i];
            left_out.push_back(&values[i]);
        }
        std::copy_n(sums.begin(), block.values.size(), values);
    }
    return left_out;
}

}  // namespace tenon::base
