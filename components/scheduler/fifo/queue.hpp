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
/// It is a chain of rings, after Morrison and Afek ("Fast concurrent queues for x86 processors", 2013). Pushes and
/// pops draw numbered turns, and the two with one number meet in one slot. A pop that gets there first passes the slot
/// on to the next lap, and the push draws again. A push that finds its slot still in use closes the ring, and goes on
/// in one of twice the size. So the old rings together are smaller than the last, and can simply stay until the end.
/// All operations are sequentially consistent.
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

    /// Null if it is empty.
    Item* pop() {
        for (Ring* ring = for_pops_;; ring = for_pops_) {
            if (Item* item = ring->pop()) return item;
            Ring* const next = ring->next;
            if (next == nullptr) return nullptr;
            if (ring->is_empty()) for_pops_.compare_exchange_strong(ring, next);
        }
    }

    /// A push that is under way may count already.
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
            for (std::size_t turn = 0; turn < size; ++turn)
                slots_[turn].store(vacancy(turn), std::memory_order_relaxed);
        }
        Ring(const Ring&) = delete;
        Ring& operator=(const Ring&) = delete;
        ~Ring() { delete next.load(); }

        /// Returns false once it is closed.
        bool push(Item* item) {
            for (std::uint64_t turn = pushes_; (turn & closed) == 0; turn = pushes_) {
                std::uint64_t expected = vacancy(turn);
                if (slot(turn) != expected) {
                    pushes_.compare_exchange_strong(turn, turn | closed);  // it fails if the turn was merely taken
                } else if (pushes_.compare_exchange_strong(turn, turn + 1) &&
                           slot(turn).compare_exchange_strong(expected, reinterpret_cast<std::uintptr_t>(item))) {
                    return true;
                }
            }
            return false;
        }

        Item* pop() {
            for (std::uint64_t turn = pops_; turn < (pushes_ & ~closed); turn = pops_) {
                if (!pops_.compare_exchange_strong(turn, turn + 1)) continue;
                for (int look = 0; look < 16 && slot(turn) == vacancy(turn); ++look) utils::relax();
                const std::uint64_t found = slot(turn).exchange(vacancy(turn + slots_.size()));
                // NOLINTNEXTLINE(performance-no-int-to-ptr): a slot is one word, so that it can be swapped
                if (found != vacancy(turn)) return reinterpret_cast<Item*>(found);
            }
            return nullptr;
        }

        [[nodiscard]] bool is_empty() const {
            const std::uint64_t pops = pops_;
            return pops == (pushes_ & ~closed);
        }

        /// Only when it is closed.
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
        static constexpr std::uint64_t closed = std::uint64_t{1} << 63;

        static std::uint64_t vacancy(std::uint64_t turn) { return turn << 1 | 1; }
        std::atomic<std::uint64_t>& slot(std::uint64_t turn) { return slots_[turn & (slots_.size() - 1)]; }

        std::vector<std::atomic<std::uint64_t>> slots_;
        alignas(utils::false_sharing_size) std::atomic<std::uint64_t> pushes_ = 0;
        alignas(utils::false_sharing_size) std::atomic<std::uint64_t> pops_ = 0;
    };

    Ring first_;
    std::atomic<Ring*> for_pushes_ = &first_;
    std::atomic<Ring*> for_pops_ = &first_;
};

}  // namespace tenon::fifo
