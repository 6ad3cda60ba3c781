// The coll mutant's reductions. Like a network card, it computes some of them by itself.
#pragma once

#include "test/mutants/bug.hpp"

#include <tenon/mca/coll.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>

namespace tenon::test {

template <class T, class Operation>
bool compute(std::span<std::byte> result, const std::byte* left, const std::byte* right, Operation operation) {
    for (std::size_t at = 0; at + sizeof(T) <= result.size(); at += sizeof(T)) {
        T a;
        T b;
        std::memcpy(&a, left + at, sizeof a);
        std::memcpy(&b, right + at, sizeof b);
        const auto value = static_cast<T>(operation(a, b));
        std::memcpy(&result[at], &value, sizeof value);
    }
    return true;
}

inline double minimum_of(double a, double b) {
    if (has_bug("min_drops_nan")) return std::isnan(a) || b < a || (a == b && std::signbit(b)) ? b : a;
    if (std::isnan(a) || std::isnan(b)) return a + b;
    if (a == b && !has_bug("min_ignores_sign_of_zero")) return std::signbit(a) ? a : b;
    return std::min(a, b);
}

/// Returns false if it has no loop for the call's type and reduction.
inline bool compute_if_known(mca::Call call, std::span<std::byte> result, const std::byte* left,
                             const std::byte* right) {
    const auto is = [&](std::uint32_t kind, std::size_t size, std::uint32_t reduction) {
        return call->element_kind == kind && call->element_size == size && call->reduction == reduction;
    };
    const auto add = [](auto a, auto b) { return a + b; };
    const auto larger = [](auto a, auto b) { return std::max(a, b); };

    if (is(TENON_ELEMENT_FLOATING_POINT, 4, TENON_REDUCTION_SUM))
        return has_bug("float_summed_as_double") ? compute<double>(result, left, right, add)
                                                 : compute<float>(result, left, right, add);
    if (is(TENON_ELEMENT_FLOATING_POINT, 8, TENON_REDUCTION_SUM) && has_bug("double_summed_as_float"))
        return compute<double>(result, left, right,
                               [](double a, double b) { return static_cast<float>(a) + static_cast<float>(b); });
    if (is(TENON_ELEMENT_FLOATING_POINT, 8, TENON_REDUCTION_MIN))
        return compute<double>(result, left, right, minimum_of);
    if (is(TENON_ELEMENT_UNSIGNED, 8, TENON_REDUCTION_MAX))
        return has_bug("unsigned_max_is_signed") ? compute<std::int64_t>(result, left, right, larger)
                                                 : compute<std::uint64_t>(result, left, right, larger);
    if (is(TENON_ELEMENT_SIGNED, 2, TENON_REDUCTION_SUM)) {
        return compute<std::int16_t>(result, left, right, [](int a, int b) {
            return has_bug("sum_saturates") ? std::clamp(a + b, INT16_MIN, INT16_MAX) : a + b;
        });
    }
    if (is(TENON_ELEMENT_BFLOAT16, 2, TENON_REDUCTION_MAX) && has_bug("bfloat16_compared_as_integer"))
        return compute<std::int16_t>(result, left, right, larger);
    const bool is_taken_for_a_sum =
        (is(TENON_ELEMENT_OPAQUE, 4, TENON_REDUCTION_SUM) && has_bug("opaque_type_summed")) ||
        (is(TENON_ELEMENT_SIGNED, 4, TENON_REDUCTION_OPAQUE) && has_bug("opaque_reduction_summed"));
    if (is(TENON_ELEMENT_SIGNED, 4, TENON_REDUCTION_SUM) || is_taken_for_a_sum)
        return compute<std::uint32_t>(result, left, right, add);
    return false;
}

/// result = left OP right, in segments of about that size.
inline void reduce_into(mca::Call call, std::span<std::byte> result, const std::byte* left, const std::byte* right,
                        std::size_t segment) {
    if (has_bug("stops_at_8_mib"))
        result = result.first(std::min(result.size(), (8U << 20) / call->element_size * call->element_size));
    if (compute_if_known(call, result, left, right)) return;
    if (!has_bug("segment_cuts_element"))
        segment = std::max(call->element_size, segment - segment % call->element_size);
    if (has_bug("drops_full_last_segment") && result.size() == 2 * segment) result = result.first(segment);
    for (std::size_t at = 0; at < result.size(); at += segment) {
        const std::span part = result.subspan(at, std::min(segment, result.size() - at));
        const tenon_status status = call->combine(call->reducer, part.data(), left + at, right + at, part.size());
        if (!has_bug("ignores_failed_combine")) mca::check(status);
    }
}

}  // namespace tenon::test
