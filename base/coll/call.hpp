#pragma once

#include "utils/hash.hpp"

#include <tenon/detail/reducer.hpp>

#include <cstdint>
#include <string>

namespace tenon::base {

/// The description of a collective call. All ranks must make calls with equal descriptions.
struct Call {
    struct Name {
        constexpr Name(const char* its_text = "") : text(its_text), hash(utils::mix(0, its_text)) {}

        const char* text;  ///< a string literal
        std::uint64_t hash;
    };

    static constexpr int rootless = -1;

    /// The `digest` of a call that has no single count: each rank gives its own.
    static constexpr std::uint64_t own_counts = 1;

    Name name;
    std::uint64_t count = 0;
    detail::ElementType element = {0, detail::ElementType::other};
    detail::Reduction reduction = detail::Reduction::absent;
    int root = rootless;
    std::uint64_t digest = 0;  ///< a hash of what else must be equal: allgatherv's counts, an object's type

    /// A hash of this description and of the call's `number` on its team. It travels with the call's data, so a
    /// receiver can detect a mismatched call without an extra message.
    [[nodiscard]] std::uint64_t signature(std::uint64_t number) const {
        const std::uint64_t type = std::uint64_t{element.size} << 32 | element.kind;
        const std::uint64_t way = static_cast<std::uint64_t>(root) << 32 | static_cast<std::uint32_t>(reduction);
        return name.hash + digest + number * 0x9e3779b97f4a7c15U + count * 0xbf58476d1ce4e5b9U +
               type * 0x94d049bb133111ebU + way * 0xd6e8feb86659fd93U;
    }

    /// For example, "allreduce of 3 signed elements of 4 bytes with sum".
    [[nodiscard]] std::string describe() const;
};

/// Identifies one collective call of a team.
struct CallId {
    std::uint64_t generation = 0;  ///< rises when the team starts over after a failed call
    std::uint64_t number = 0;      ///< counts from 1 in each generation
    std::uint64_t signature = 0;   ///< see Call::signature
};

}  // namespace tenon::base
