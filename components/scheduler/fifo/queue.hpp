#pragma once

#include "utils/pages.hpp"
#include "utils/spin_lock.hpp"

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

namespace tenon::fifo {

/// An unbounded first-in, first-out queue of pointers for any number of threads, none of which ever waits for another.
///
/// It is a linked list of rings, after Morrison and Afek ("Fast concurrent queues for x86 processors", 2013). Each push
/// and each pop takes a ticket from its own counter, and the push and the pop with the same ticket use the same slot.
/// If the pop gets there first, it marks the slot as empty for the next lap, and the push takes a new ticket. A push
/// that finds its slot still in use closes the ring, and continues in a new one of twice the size. So the old rings
/// together are smaller than the newest, and are not freed until the queue is. All operations are sequentially
/// consistent.
template <class Item>
class Queue {
    static_assert(alignof(Item) > 1, "the lowest bit tells a vacancy from a pointer");

public:
    /// `size` is a power of two.
    explicit Queue(std::size_t size = 1024) : first_(size) {}

    void push(Item* item) {
        for (Ring* ring = for_pushes_; !ring->push(item); ring = for_pushes_) {
            for_pushes_.compare_exchange_strong(ring, &ring->successor());
        }
    }

    /// Returns null if the queue is empty.
    Item* pop() {
        for (Ring* ring = for_pops_;; ring = for_pops_) {
            if (Item* item = ring->pop()) return item;
            Ring* const next = ring->next;
            if (next == nullptr) return nullptr;
            if (ring->is_empty()) for_pops_.compare_exchange_strong(ring, next);
        }
    }

    /// A push that has not finished may already make this false.
    [[nodiscard]] bool is_empty() const {
        for (const Ring* ring = for_pops_; ring != nullptr; ring = ring->next) {
            if (!ring->is_empty()) return false;
        }
        return true;
    }

private:
    class Ring {
    public:
        explicit Ring(std::size_t size) : slots_(size) {
            for (std::size_t ticket = 0; ticket < size; ++ticket)
                slots_[ticket].store(empty_marker(ticket), std::memory_order_relaxed);
        }
        Ring(const Ring&) = delete;
        Ring& operator=(const Ring&) = delete;
        ~Ring() { delete next.load(); }

        /// Returns false if the ring is closed.
        bool push(Item* item) {
            for (std::uint64_t ticket = pushes_; (ticket & closed) == 0; ticket = pushes_) {
                std::uint64_t expected = empty_marker(ticket);
                if (slot(ticket) != expected) {
                    pushes_.compare_exchange_strong(ticket, ticket | closed);  // fails if another push took the ticket
                } else if (pushes_.compare_exchange_strong(ticket, ticket + 1) &&
                           slot(ticket).compare_exchange_strong(expected, reinterpret_cast<std::uintptr_t>(item))) {
                    return true;
                }
            }
            return false;
        }

        Item* pop() {
            for (std::uint64_t ticket = pops_; ticket < (pushes_ & ~closed); ticket = pops_) {
                if (!pops_.compare_exchange_strong(ticket, ticket + 1)) continue;
                for (int spin = 0; spin < 16 && slot(ticket) == empty_marker(ticket); ++spin) utils::relax();
                const std::uint64_t found = slot(ticket).exchange(empty_marker(ticket + slots_.size()));
                // NOLINTNEXTLINE(performance-no-int-to-ptr): a slot is one word, so that it can be swapped
                if (found != empty_marker(ticket)) return reinterpret_cast<Item*>(found);
            }
            return nullptr;
        }

        [[nodiscard]] bool is_empty() const {
            const std::uint64_t pops = pops_;
            return pops == (pushes_ & ~closed);
        }

        /// Returns the next ring, and creates it if there is none. Call it only when this ring is closed.
        Ring& successor() {
            if (next == nullptr) {
                auto made = std::make_unique<Ring>(2 * slots_.size());
                Ring* none = nullptr;
                if (next.compare_exchange_strong(none, made.get())) return *made.release();
            }
            return *next;
        }

        std::atomic<Ring*> next = nullptr;

    private:
        static constexpr std::uint64_t closed = std::uint64_t{1} << 63;  // a flag in `pushes_`

        /// What an empty slot holds while it waits for the push with this ticket.
        static std::uint64_t empty_marker(std::uint64_t ticket) { return ticket << 1 | 1; }
        std::atomic<std::uint64_t>& slot(std::uint64_t ticket) { return slots_[ticket & (slots_.size() - 1)]; }

        std::vector<std::atomic<std::uint64_t>> slots_;
        alignas(utils::false_sharing_size) std::atomic<std::uint64_t> pushes_ = 0;
        alignas(utils::false_sharing_size) std::atomic<std::uint64_t> pops_ = 0;
    };

    Ring first_;
    std::atomic<Ring*> for_pushes_ = &first_;
    std::atomic<Ring*> for_pops_ = &first_;
};

}  // namespace tenon::fifo
