#pragma once

#include "base/p2p/group.hpp"
#include "base/p2p/matcher.hpp"

#include <tenon/detail/reducer.hpp>
#include <tenon/status.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
#include <string>

namespace tenon::base {

/// Begins the payload of `tag_eager` and `tag_rts`. The team is the packet's id.
struct TagHeader {
    detail::ElementType element;
    std::int64_t tag;
};

/// The credit that a message uses, if `eager_bytes` of it travel unasked. The fixed part is what the receiver needs to
/// keep any unexpected message.
inline std::size_t credit_for(std::size_t eager_bytes) { return eager_bytes + 256; }

/// One send or receive. Whoever starts it keeps it alive until `complete`.
class TagRequest {
public:
    struct Arguments {
        Envelope envelope;  ///< with a rank of the world
        const Group& group;
        detail::ElementType element;
        std::span<std::byte> buffer;  ///< a send only reads it
    };

    explicit TagRequest(const Arguments& its_arguments) : arguments(its_arguments) {}
    TagRequest(const TagRequest&) = delete;
    TagRequest& operator=(const TagRequest&) = delete;

    /// Called once, on any thread, and under any of this layer's locks. `error` is null after a success.
    virtual void complete(const std::exception_ptr& error) noexcept = 0;

    /// Whether a thread polls until the request completes.
    [[nodiscard]] virtual bool is_blocking() const noexcept { return false; }

    /// Whether a coroutine is suspended until the request completes.
    [[nodiscard]] virtual bool is_awaited() const noexcept { return false; }

    const Arguments arguments;
    Status status{};                          ///< of a receive, once it has been matched
    std::atomic<bool> is_waited_for = false;  ///< a thread or a task has begun to wait for its future

protected:
    ~TagRequest() = default;
};

/// For example, "signed ". It is empty for an opaque or unknown kind.
const char* adjective_of(detail::ElementType::Kind kind);

/// For example, "3 signed elements of 4 bytes".
std::string describe(detail::ElementType element, std::size_t bytes);

/// For reports, such as "rank 2 with tag 5". The rank is the world's.
std::string describe(const Envelope& envelope);

}  // namespace tenon::base
