// The terms that all parts of RMA share.
#pragma once

#include "utils/shared_access.hpp"

#include <tenon/detail/region.hpp>

#include <atomic>
#include <bit>
#include <cstdint>

namespace tenon::base {

using detail::RmaContext;
using detail::RmaMode;

/// A flush or a fence of this context covers the operations of all.
inline constexpr RmaContext all_contexts = UINTPTR_MAX;

/// The atomic that ends a put with a signal. It fetches nothing.
struct PutSignal {
    std::size_t offset;  ///< of the word, in the heap
    tenon_atomic atomic;
};

/// Carries out a transport's atomic or a floating-point add, with the CPU's own instructions.
inline void apply_with_cpu(void* word, const tenon_atomic& atomic) {
    if (atomic.operation != detail::atomic_float_add) return utils::apply_atomic(word, atomic);
    const auto add = [&]<class Real, class Bits>(Real* target, Bits operand) -> std::uint64_t {
        return std::bit_cast<Bits>(std::atomic_ref(*target).fetch_add(std::bit_cast<Real>(operand)));
    };
    const std::uint64_t previous = atomic.width == 4
                                       ? add(static_cast<float*>(word), static_cast<std::uint32_t>(atomic.operand))
                                       : add(static_cast<double*>(word), atomic.operand);
    if (atomic.previous != nullptr) *atomic.previous = previous;
}

/// Copies the low 4 or 8 bytes' worth of `value`, as an integer of the target's size.
inline void store_word(std::span<std::byte> target, std::uint64_t value) {
    const auto narrow = static_cast<std::uint32_t>(value);
    utils::copy_bytes(target.data(), target.size() == sizeof narrow ? utils::bytes_of(narrow) : utils::bytes_of(value));
}

}  // namespace tenon::base
