#include "base/pacer/compressor.hpp"

#include <algorithm>
#include <array>

namespace tenon::base {
namespace {

std::span<float> floats_of(const Piece& piece) {
    return {reinterpret_cast<float*>(piece.bytes().data()), piece.size / sizeof(float)};
}

bool is_sum_of_floats(const Outline& outline) {
    return outline.reduction == detail::Reduction::sum && outline.element.kind == detail::ElementType::floating_point &&
           outline.element.size == sizeof(float);
}

/// From 0 up to 1.
double draw(std::initializer_list<std::uint64_t> seeds) {
    std::uint64_t hash = 1;
    for (const std::uint64_t seed : seeds) hash = utils::mix(utils::mix(hash, seed), std::uint64_t{0});
    return static_cast<double>(utils::mix(hash, std::uint64_t{0}) >> 11) * 0x1p-53;
}

}  // namespace

Compressor::Compressor(const params::Registry& parameters)
    : probability_(parameters["pacer_compression_probability"].real),
      seed_(static_cast<std::uint64_t>(parameters["pacer_compression_seed"].integer)) {
    const std::string& name = parameters["pacer_compression"].text;
    if (name != "off" && probability_ > 0) format_ = name == "bf16" ? HalfFormat::bf16 : HalfFormat::fp16;
}

bool Compressor::begin(const Chunk& chunk) {
    const Piece& first = chunk.front();
    if (!format_ || !is_sum_of_floats(first.tensor->outline)) return false;
    for (const Piece& piece : chunk) {
        if (piece.offset != 0) continue;
        Carry& carry = carries_[piece.tensor->key];
        if (carry.errors.size() != piece.tensor->outline.count)
            carry.errors = std::vector<float>(piece.tensor->outline.count);
        ++carry.sums;
    }
    if (draw({seed_, first.tensor->key.second, carries_.at(first.tensor->key).sums, first.offset}) < probability_)
        return true;
    for (const Piece& piece : chunk) {
        float* error = errors_of(piece);
        for (float& value : floats_of(piece)) value += std::exchange(*error++, 0.0F);
    }
    return false;
}

void Compressor::pack(const Chunk& chunk, std::uint16_t* halves) {
    for (const Piece& piece : chunk) {
        narrow(*format_, floats_of(piece), errors_of(piece), halves);
        halves += floats_of(piece).size();
    }
}

void Compressor::sum(const Chunk& chunk, std::size_t first, std::size_t count, std::span<const std::uint16_t> parts,
                     std::size_t part_size, std::uint16_t* result) {
    std::array<float, 2048> sums;
    std::size_t start = 0;  // of the piece
    for (const Piece& piece : chunk) {
        const std::size_t end = std::min(start + floats_of(piece).size(), first + count);
        for (std::size_t at = std::max(start, first); at < end; at += sums.size()) {
            const std::size_t length = std::min(sums.size(), end - at);
            widen(*format_, parts.subspan(at - first, length), sums.data());
            for (std::size_t part = part_size; part < parts.size(); part += part_size)
                widen_and_add(*format_, parts.subspan(part + at - first, length), sums.data());
            narrow(*format_, std::span(sums).first(length), errors_of(piece) + (at - start), result + (at - first));
        }
        start += floats_of(piece).size();
    }
}

void Compressor::unpack(const Chunk& chunk, const std::uint16_t* halves) const {
    for (const Piece& piece : chunk) {
        widen(*format_, {halves, floats_of(piece).size()}, floats_of(piece).data());
        halves += floats_of(piece).size();
    }
}

}  // namespace tenon::base
