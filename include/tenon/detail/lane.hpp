#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace tenon::base {
struct Batch;
}

namespace tenon::detail {

/// An aggregation buffer: it collects one thread's messages to one mailbox and rank. Appending takes no lock and no
/// atomic read-modify-write.
///
/// Only that thread writes `tail`. It stores with release ordering, so any other thread may send the bytes before
/// `tail`. `limit` is zero while no batch is open, which makes the next message take the library's slow path.
struct Lane {
    using Length = std::uint32_t;

    /// Returns false if the message does not fit. With `has_length`, the message is prefixed with its length.
    bool try_append(std::span<const std::byte> message, bool has_length) noexcept {
        const std::size_t start = tail.load(std::memory_order_relaxed);
        const std::size_t end = start + (has_length ? sizeof(Length) : 0) + message.size();
        if (end > limit.load(std::memory_order_relaxed)) [[unlikely]]
            return false;
        std::byte* const target = data + start;
        if (has_length) {
            const auto length = static_cast<Length>(message.size());
            std::memcpy(target, &length, sizeof length);
        }
        if (!message.empty()) std::memcpy(target + (has_length ? sizeof(Length) : 0), message.data(), message.size());
        tail.store(end, std::memory_order_release);
        return true;
    }

    std::byte* data = nullptr;
    std::atomic<std::size_t> tail = 0;
    std::atomic<std::size_t> limit = 0;
    base::Batch* batch = nullptr;  ///< null until the first message
};

}  // namespace tenon::detail
