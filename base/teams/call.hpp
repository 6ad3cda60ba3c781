#pragma once

#include <tenon/detail/reducer.hpp>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tenon::base {

/// What all ranks of a collective must agree on.
struct Call {
    std::string_view name;
    std::size_t count = 0;
    detail::ElementType element = {0, 0};
    std::uint64_t variant = 0;  ///< the root, or the operation

    /// It travels with the collective's first signals, so the check costs nothing. Its lowest bit is clear.
    [[nodiscard]] std::uint64_t signature() const {
        std::uint64_t hash =
            name.size() << 16 | static_cast<std::uint64_t>(name.front()) << 8 | static_cast<std::uint64_t>(name.back());
        for (const std::uint64_t part :
             {std::uint64_t{count}, std::uint64_t{element.size} << 32 | element.kind, variant}) {
            hash = (hash * 0x9e3779b97f4a7c15U >> 1) + part;
        }
        return hash << 1;
    }
};

}  // namespace tenon::base
