// Makes Tenon's requests from memory whose element type is known only at run time.
#pragma once

#include <tenon/detail/message_buffer.hpp>
#include <tenon/detail/request.hpp>

#include <cstddef>
#include <span>

namespace tenon::python {

using detail::ElementType;

/// Contiguous elements. By default there are none.
struct Elements {
    [[nodiscard]] std::span<std::byte> bytes() const { return {static_cast<std::byte*>(data), count * type.size}; }

    void* data = nullptr;
    std::size_t count = 0;
    ElementType type = {0, ElementType::other};
};

inline bool is_same_type(ElementType first, ElementType second) {
    return first.size == second.size && first.kind == second.kind;
}

/// Either side may be absent. If both are there, they must have the same type.
inline detail::Request request_for(std::uint32_t operation, Elements input, Elements output, int root = 0) {
    const std::span<std::byte> from(static_cast<std::byte*>(input.data), input.count);
    const std::span<std::byte> to(static_cast<std::byte*>(output.data), output.count);
    detail::Request request(operation, from, to, root);
    request.element = output.type.size != 0 ? output.type : input.type;
    return request;
}

inline detail::UnequalRequest as_unequal(const detail::Request& request) {
    const std::span<std::byte> none;
    detail::UnequalRequest unequal(request.operation, none, {}, {}, none, {}, {});
    unequal.buffers = request;
    return unequal;
}

inline detail::MessageBuffer message_for(int rank, Elements elements, int tag) {
    const std::span<std::byte> bytes = elements.bytes();
    detail::MessageBuffer message(rank, bytes, tag);
    message.element = elements.type;
    return message;
}

}  // namespace tenon::python
