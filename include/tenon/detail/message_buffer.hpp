#pragma once

#include <tenon/detail/ranges.hpp>
#include <tenon/detail/reducer.hpp>

#include <cstddef>
#include <span>
#include <type_traits>

namespace tenon::detail {

/// The arguments of a send or a receive, with their types erased and not yet checked.
struct MessageBuffer {
    template <Buffer Data>
    MessageBuffer(int its_rank, Data& data, int its_tag) noexcept
        : rank(its_rank),
          tag(its_tag),
          element(ElementType::of<std::remove_cv_t<ElementOf<Data>>>()),
          bytes(std::as_bytes(std::span(data))) {}

    int rank;
    int tag;
    ElementType element;
    std::span<const std::byte> bytes;  ///< a receive writes to them
};

}  // namespace tenon::detail
