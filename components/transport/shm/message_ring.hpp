// A single-producer, single-consumer queue of tagged messages in memory that two processes share.
//
//   writer: copy the payload, then store the slot's sequence number (release)
//   reader: poll that sequence number (acquire), use the payload, then advance its counters (release)
//
// Each message takes one slot of one cache line. A small payload is inline in the slot, so it costs one cache-line
// transfer; a larger one goes into a byte ring beside the slots. As in FastForward (Giacomoni et al., PPoPP 2008) the
// reader polls the slot and not a shared index. The writer loads the reader's counters (acquire) only when its own copy
// of them says that the ring is full. Zeroed memory is an empty ring.
#pragma once

#include "utils/bytes.hpp"
#include "utils/pages.hpp"

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace tenon::shm {

/// The layout of a ring in shared memory, and one side's private position in it.
class RingLayout {
public:
    /// `capacity` is the size of the byte ring: a power of two, at least 4096.
    RingLayout(std::byte* memory, std::size_t capacity)
        : control_(reinterpret_cast<Control*>(memory)),
          slots_(reinterpret_cast<Slot*>(memory + sizeof(Control))),
          data_(memory + footprint(capacity) - capacity),
          capacity_(capacity) {}

    static constexpr std::size_t footprint(std::size_t capacity) {
        return sizeof(Control) + slot_count * sizeof(Slot) + capacity;
    }
    static constexpr std::size_t largest_message(std::size_t capacity) { return capacity / 4; }

protected:
    static constexpr std::size_t slot_count = 128;
    static constexpr std::size_t inline_size = 48;
    static constexpr std::size_t line = 64;

    struct alignas(line) Slot {
        // The writer's release publishes the rest of the slot and the payload.
        std::atomic<std::uint32_t> sequence;
        std::uint32_t size;
        std::uint64_t tag;
        std::array<std::byte, inline_size> payload;
    };

    struct Control {
        // Only the reader writes these two. Its release stores keep its reads of a message ahead of the writer's reuse
        // of that space.
        alignas(utils::false_sharing_size) std::atomic<std::uint64_t> messages_read;
        std::atomic<std::uint64_t> bytes_read;
        // A hint that the writer may need waking. The writer sets it when the ring is full, and the reader clears it.
        alignas(utils::false_sharing_size) std::atomic<bool> writer_stalled;
    };

    [[nodiscard]] Slot& slot() const { return slots_[messages_ % slot_count]; }
    [[nodiscard]] std::uint32_t sequence() const { return static_cast<std::uint32_t>(messages_ + 1); }
    [[nodiscard]] std::byte* at(std::uint64_t position) const { return data_ + (position & (capacity_ - 1)); }

    /// The position of the next payload in the byte ring. A payload never wraps around: if it does not fit before the
    /// end, it starts at the beginning.
    [[nodiscard]] std::uint64_t payload_position(std::size_t size) const {
        const std::size_t to_end = capacity_ - (bytes_ & (capacity_ - 1));
        return size <= to_end ? bytes_ : bytes_ + to_end;
    }

    Control* control_;
    Slot* slots_;
    std::byte* data_;
    std::size_t capacity_;
    std::uint64_t messages_ = 0;  // how many this side has written or read
    std::uint64_t bytes_ = 0;
};

class RingWriter : RingLayout {
public:
    using RingLayout::RingLayout;

    /// Returns false, and writes nothing, if there is no room.
    bool try_write(std::uint64_t tag, utils::Bytes payload) {
        const bool is_inline = payload.size() <= inline_size;
        const std::uint64_t start = payload_position(payload.size());
        const std::uint64_t end = is_inline ? bytes_ : utils::round_up(start + payload.size(), line);
        if (!fits(end) && !fits_now(end)) [[unlikely]]
            return false;

        Slot& next = slot();
        utils::copy_bytes(is_inline ? next.payload.data() : at(start), payload);
        next.size = static_cast<std::uint32_t>(payload.size());
        next.tag = tag;
        next.sequence.store(sequence(), std::memory_order_release);
        ++messages_;
        bytes_ = end;
        return true;
    }

private:
    [[nodiscard]] bool fits(std::uint64_t end) const {
        return messages_ - messages_read_ < slot_count && end - bytes_read_ <= capacity_;
    }

    bool fits_now(std::uint64_t end) {
        messages_read_ = control_->messages_read.load(std::memory_order_acquire);
        bytes_read_ = control_->bytes_read.load(std::memory_order_acquire);
        if (fits(end)) return true;
        if (!control_->writer_stalled.load(std::memory_order_relaxed)) {
            control_->writer_stalled.store(true, std::memory_order_relaxed);
        }
        return false;
    }

    std::uint64_t messages_read_ = 0;
    std::uint64_t bytes_read_ = 0;
};

class RingReader : RingLayout {
public:
    using RingLayout::RingLayout;

    [[nodiscard]] bool has_message() const { return slot().sequence.load(std::memory_order_acquire) == sequence(); }

    /// `tag`, `payload` and `pop` may be called only after `has_message` has returned true.
    [[nodiscard]] std::uint64_t tag() const { return slot().tag; }
    [[nodiscard]] utils::Bytes payload() const {
        const std::size_t size = slot().size;
        return {size <= inline_size ? slot().payload.data() : at(payload_position(size)), size};
    }

    /// Frees the message. Returns true if the writer has found the ring full, and may be asleep.
    bool pop() {
        if (const std::size_t size = slot().size; size > inline_size) {
            bytes_ = utils::round_up(payload_position(size) + size, line);
            control_->bytes_read.store(bytes_, std::memory_order_release);
        }
        control_->messages_read.store(++messages_, std::memory_order_release);
        if (!control_->writer_stalled.load(std::memory_order_relaxed)) [[likely]]
            return false;
        control_->writer_stalled.store(false, std::memory_order_relaxed);
        return true;
    }
};

}  // namespace tenon::shm
