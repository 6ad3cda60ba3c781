// A single-producer, single-consumer queue of tagged messages in memory that two processes share.
//
//   writer: copy the payload, then store the slot's sequence number (release)
//   reader: poll that sequence number (acquire), use the payload, then advance its counters (release)
//
// Each message takes one slot of one cache line. A small payload is inline in the slot, so it costs one cache-line
// transfer; a larger one goes into a byte ring beside the slots. As in FastForward (Giacomoni et al., PPoPP 2008) the
// reader polls the slot and not a shared index. The writer loads the reader's counters (acquire) only when its own copy
// of them says that the ring is full. Zeroed memory is an empty ring.
//
// The writer commits the ring's pages as it first reaches them: the first page for the first message, the other slots
// when those in that page are used up, and the byte ring in steps that double. The release that publishes a message
// also publishes the pages of its payload and of the next slot, which is all that the reader touches next.
#pragma once

#include "utils/bytes.hpp"
#include "utils/pages.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>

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
        // How often the reader has asked for an announcement; see Rings. Only the reader writes it.
        std::atomic<std::uint64_t> announcement_requests;
    };

    /// How many slots share the first 4 KiB with the Control.
    static constexpr std::size_t first_slots = (4096 - sizeof(Control)) / sizeof(Slot);

    [[nodiscard]] Slot& slot() const { return slots_[messages_ % slot_count]; }
    [[nodiscard]] std::uint32_t sequence() const { return static_cast<std::uint32_t>(messages_ + 1); }
    [[nodiscard]] std::size_t offset_of(std::uint64_t position) const { return position & (capacity_ - 1); }
    [[nodiscard]] std::byte* at(std::uint64_t position) const { return data_ + offset_of(position); }

    /// How much of the byte ring is in use once a payload of `size` has gone through it: enough for the largest payload
    /// so far in every slot. So a pair with only small messages never touches the rest, and loses no throughput by
    /// that. Beyond a quarter of the ring, and beyond 64 KiB, it grows only to hold four payloads. Both sides see the
    /// same sizes, and so agree.
    [[nodiscard]] std::size_t extent_with(std::size_t size) const {
        const std::size_t padded = utils::round_up(size, line);
        const std::size_t most = std::max({std::size_t{64} << 10, capacity_ / 4, 4 * padded});
        return std::clamp(std::min(slot_count * padded, most), extent_, capacity_);
    }

    /// The position of the next payload in the byte ring. A payload never wraps around: if it does not fit before the
    /// end of the extent, it starts at the beginning.
    [[nodiscard]] std::uint64_t payload_position(std::size_t size) const {
        const std::size_t offset = offset_of(bytes_);
        return offset + size <= extent_with(size) ? bytes_ : bytes_ + (capacity_ - offset);
    }

    Control* control_;
    Slot* slots_;
    std::byte* data_;
    std::size_t capacity_;
    std::uint64_t messages_ = 0;  // how many this side has written or read
    std::uint64_t bytes_ = 0;
    std::size_t extent_ = 0;
};

class RingWriter : RingLayout {
public:
    /// Allocates the pages that a range touches. It returns false if the writer should try again later, and may throw.
    using Commit = std::function<bool(std::span<std::byte>)>;

    RingWriter(std::byte* memory, std::size_t capacity, Commit commit)
        : RingLayout(memory, capacity), commit_(std::move(commit)) {}

    /// Returns false if there is no room. It writes nothing then, nor if it throws.
    bool try_write(std::uint64_t tag, utils::Bytes payload) {
        const std::size_t size = payload.size();
        if (messages_ == commit_slots_at_ && !commit_slots()) [[unlikely]]
            return false;
        Slot& next = slot();
        if (size <= inline_size) {
            if (!fits(bytes_) && !fits_now(bytes_)) [[unlikely]]
                return false;
            utils::copy_bytes(next.payload.data(), payload);
        } else {
            const std::uint64_t start = payload_position(size);
            const std::uint64_t end = utils::round_up(start + size, line);
            if (!fits(end) && !fits_now(end)) [[unlikely]]
                return false;
            const std::size_t needed = offset_of(start) + size;
            if (needed > committed_ && !commit_bytes(needed, extent_with(size))) [[unlikely]]
                return false;
            utils::copy_bytes(at(start), payload);
            extent_ = extent_with(size);
            bytes_ = end;
        }
        next.size = static_cast<std::uint32_t>(size);
        next.tag = tag;
        next.sequence.store(sequence(), std::memory_order_release);
        ++messages_;
        return true;
    }

    [[nodiscard]] const void* next_slot() const { return &slot(); }

    /// Call it after each write. Returns true for the first message, and then once after each `request_announcement`.
    bool take_announcement_request() {
        std::atomic_signal_fence(std::memory_order_seq_cst);  // the compiler must not load before the message's store
        const std::uint64_t requests = control_->announcement_requests.load(std::memory_order_relaxed);
        if (requests == requests_taken_) [[likely]]
            return false;
        requests_taken_ = requests;
        return true;
    }

private:
    [[gnu::cold, gnu::noinline]] bool commit_slots() {
        const bool is_first = messages_ == 0;
        Slot* const end = slots_ + (is_first ? first_slots : slot_count);
        if (!commit_({reinterpret_cast<std::byte*>(control_), reinterpret_cast<std::byte*>(end)})) return false;
        commit_slots_at_ = is_first ? first_slots - 1 : UINT64_MAX;
        return true;
    }

    [[gnu::cold, gnu::noinline]] bool commit_bytes(std::size_t needed, std::size_t extent) {
        const std::size_t end = std::clamp(2 * committed_, needed, extent);
        if (!commit_({data_ + committed_, data_ + end})) return false;
        committed_ = end;
        return true;
    }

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
    std::uint64_t requests_taken_ = UINT64_MAX;
    std::uint64_t commit_slots_at_ = 0;  // the number of the message that needs more slots
    std::size_t committed_ = 0;          // of the byte ring
    Commit commit_;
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
            extent_ = extent_with(size);
            control_->bytes_read.store(bytes_, std::memory_order_release);
        }
        control_->messages_read.store(++messages_, std::memory_order_release);
        if (!control_->writer_stalled.load(std::memory_order_relaxed)) [[likely]]
            return false;
        control_->writer_stalled.store(false, std::memory_order_relaxed);
        return true;
    }

    /// Asks the writer to announce its next message. The request is visible to the writer when this returns.
    void request_announcement() { control_->announcement_requests.fetch_add(1, std::memory_order_seq_cst); }
};

}  // namespace tenon::shm
