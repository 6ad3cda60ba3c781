// OpenSHMEM's locks, as the MCS queue lock of Mellor-Crummey and Scott (ACM TOCS, 1991). PEs get the lock in the order
// of their requests, and each waits on its own memory.
//
// The program's `long` holds two 32-bit words: the queue's tail, used on one "home" PE only, and each PE's queue node.
// A PE is stored as its number plus one, so that 0 means none. When B asks for a lock that A holds:
//
//     B -> home   swap the tail for B; the old tail is A
//     B -> A      write B into A's node, as its successor; B then waits on its own node
//     A -> home   to unlock, compare-and-swap the tail from A to 0; this fails, because the tail is B
//     A -> B      set `granted` in B's node
#include "bindings/shmem/locks.hpp"

#include "bindings/shmem/access.hpp"
#include "utils/hash.hpp"

namespace tenon::shmem {
namespace {

class Lock {
public:
    explicit Lock(long* lock)
        : tail_(reinterpret_cast<std::uint32_t*>(lock)),
          node_(tail_ + 1),
          self_(static_cast<std::uint32_t>(shmem_my_pe()) + 1) {
        check_alignment("lock", lock, sizeof *lock);
        const auto offset =
            reinterpret_cast<std::uintptr_t>(memory().in_heap("lock", lock, sizeof *lock)) - memory().ranges().heap;
        home_ = static_cast<int>(utils::mix(1, offset) % static_cast<unsigned>(shmem_n_pes()));
    }

    void set() const {
        const std::uint32_t predecessor = shmem_atomic_swap<std::uint32_t>(SHMEM_CTX_DEFAULT, tail_, self_, home_);
        if (predecessor == self_) throw UsageError("this PE holds lock already, or waits for it");
        if (predecessor == 0) return set_node_bits(self_, granted);
        set_node_bits(predecessor, self_ << 1);
        memory().wait_until([this] { return (load(node_) & granted) != 0; });
    }

    [[nodiscard]] bool try_set() const {
        const bool is_free = compare_swap_tail(0, self_) == 0;
        if (is_free) set_node_bits(self_, granted);
        return is_free;
    }

    void clear() const {
        if ((load(node_) & granted) == 0) throw UsageError("this PE does not hold lock");
        if (compare_swap_tail(self_, 0) != self_) memory().wait_until([this] { return load(node_) > granted; });
        const std::uint32_t successor = std::atomic_ref(*node_).exchange(0) >> 1;
        if (successor != 0) set_node_bits(successor, granted);
    }

private:
    static constexpr std::uint32_t granted = 1;

    [[nodiscard]] std::uint32_t compare_swap_tail(std::uint32_t expected, std::uint32_t value) const {
        return shmem_atomic_compare_swap(SHMEM_CTX_DEFAULT, tail_, expected, value, home_);
    }

    // This uses a fetching atomic, because one that does not fetch could be delayed in an aggregation buffer.
    void set_node_bits(std::uint32_t target, std::uint32_t bits) const {
        shmem_atomic_fetch_or<std::uint32_t>(SHMEM_CTX_DEFAULT, node_, bits, static_cast<int>(target) - 1);
    }

    std::uint32_t* tail_;  // the last PE in the queue; only the home PE's copy is used
    std::uint32_t* node_;  // bit 0 is `granted`, set while this PE holds the lock; the successor writes itself above it
    std::uint32_t self_;
    int home_ = 0;
};

}  // namespace

void shmem_set_lock(long* lock) { Lock(lock).set(); }

int shmem_test_lock(long* lock) {
    if (Lock(lock).try_set()) return 0;
    session().runtime.poll();
    return 1;
}

void shmem_clear_lock(long* lock) {
    session().runtime.flush();
    Lock(lock).clear();
}

}  // namespace tenon::shmem
