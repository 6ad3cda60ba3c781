// The queue lock of Mellor-Crummey and Scott (ACM TOCS, 1991): first come, first served, and each PE waits on its own
// memory. A PE appears as its number plus one.
#include "bindings/shmem/locks.hpp"

#include "bindings/shmem/access.hpp"
#include "utils/hash.hpp"

namespace tenon::shmem {
namespace {

class Lock {
public:
    explicit Lock(long* lock)
        : last_(reinterpret_cast<std::uint32_t*>(lock)),
          node_(last_ + 1),
          self_(static_cast<std::uint32_t>(shmem_my_pe()) + 1) {
        check_alignment("lock", lock, sizeof *lock);
        const auto offset =
            reinterpret_cast<std::uintptr_t>(memory().in_heap("lock", lock, sizeof *lock)) - memory().ranges().heap;
        home_ = static_cast<int>(utils::mix(1, offset) % static_cast<unsigned>(shmem_n_pes()));
    }

    void set() const {
        const std::uint32_t ahead = shmem_atomic_swap<std::uint32_t>(SHMEM_CTX_DEFAULT, last_, self_, home_);
        if (ahead == self_) throw UsageError("this PE holds lock already, or waits for it");
        if (ahead == 0) return tell(self_, granted);
        tell(ahead, self_ << 1);
        memory().wait_until([this] { return (load(node_) & granted) != 0; });
    }

    [[nodiscard]] bool try_set() const {
        const bool is_free = replace_last(0, self_) == 0;
        if (is_free) tell(self_, granted);
        return is_free;
    }

    void clear() const {
        if ((load(node_) & granted) == 0) throw UsageError("this PE does not hold lock");
        if (replace_last(self_, 0) != self_) memory().wait_until([this] { return load(node_) > granted; });
        const std::uint32_t behind = std::atomic_ref(*node_).exchange(0) >> 1;
        if (behind != 0) tell(behind, granted);
    }

private:
    static constexpr std::uint32_t granted = 1;

    [[nodiscard]] std::uint32_t replace_last(std::uint32_t expected, std::uint32_t value) const {
        return shmem_atomic_compare_swap(SHMEM_CTX_DEFAULT, last_, expected, value, home_);
    }

    // It fetches, so that it waits in no batch.
    void tell(std::uint32_t whom, std::uint32_t bits) const {
        shmem_atomic_fetch_or<std::uint32_t>(SHMEM_CTX_DEFAULT, node_, bits, static_cast<int>(whom) - 1);
    }

    std::uint32_t* last_;  // of the queue, on the home PE alone
    std::uint32_t* node_;  // the PE behind this one, which writes it; and `granted`, while this one holds the lock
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
