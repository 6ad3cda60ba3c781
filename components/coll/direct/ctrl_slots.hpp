#pragma once

#include "utils/shared_access.hpp"

#include <tenon/mca/team.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tenon::direct {

/// Synchronises the ranks of a team through shared memory. In each step, every rank posts a control slot in its own
/// memory and then polls the slots of all other ranks.
///
/// Only its owner writes a slot. The release store of `step` publishes the slot and all data that it points to, and
/// pairs with the acquire load in `test`. Each rank has two slots, for odd and even steps. That is enough because a
/// rank posts step n + 2 only after all have posted step n + 1, which they do when they have finished reading step n.
class CtrlSlots {
public:
    struct alignas(128) Slot {
        std::uint64_t step;
        std::uint64_t signature;                ///< identifies the call, so that mismatched calls exchange no data
        std::array<std::byte, 48> inline_data;  ///< shares the cache line that readers poll
        std::array<std::byte, 2112> payload;    ///< for data that does not fit inline: 2 KiB, and the slot's padding
    };
    static constexpr std::uint32_t shared_size = 2 * sizeof(Slot);

    explicit CtrlSlots(mca::Team team) : team_(team), own_(reinterpret_cast<Slot*>(team.shared())) {}

    /// Which of the two slots the next step uses: 0 or 1. Buffers that a slot points to must alternate in the same way.
    [[nodiscard]] std::size_t next_parity() const { return (step_ + 1) % 2; }
    [[nodiscard]] Slot& next() const { return own_[next_parity()]; }

    /// Publishes `next()`, which the caller has filled, and wakes the ranks that sleep. `awaited` is the offset in
    /// the peers' slots of the data that this rank will read. It is fetched along with `step`, and not after it.
    void post(std::uint64_t signature, std::size_t awaited = 0) {
        awaited_ = awaited;
        Slot& slot = next();
        const std::uint64_t step = ++step_;
        slot.signature = signature_ = signature;
        std::atomic_ref(slot.step).store(step, std::memory_order_release);
        if (peers_.empty()) [[unlikely]]
            find_peers();
        next_to_poll_ = others_.begin();
        team_.wake();
    }

    /// Returns true if all peers have posted this step with this rank's signature. It gives up after `polls` reads that
    /// find a slot not yet posted.
    bool test(int polls = 1) {
        for (const std::uint64_t step = step_; next_to_poll_ != others_.end(); ++next_to_poll_) {
            const Slot& slot = (*next_to_poll_)[step % 2];
            while (__atomic_load_n(&slot.step, __ATOMIC_ACQUIRE) != step) {
                __builtin_prefetch(reinterpret_cast<const std::byte*>(&slot) + awaited_);
                if (--polls <= 0) return false;
            }
            if (slot.signature != signature_) return false;
        }
        return true;
    }

    /// Prefetches the next slot for writing, so that the next `post` does not wait for its cache line. Call it once
    /// `test` has returned true, when no peer reads that slot any more.
    void prepare_next() const { utils::prefetch_for_writing(&next()); }

    [[nodiscard]] const Slot& of(int rank) const { return peers_[static_cast<std::size_t>(rank)].slots[step_ % 2]; }
    [[nodiscard]] std::byte* memory_of(int rank) const { return peers_[static_cast<std::size_t>(rank)].memory; }

private:
    struct Peer {
        std::byte* memory;
        const Slot* slots;
    };

    [[gnu::noinline]] void find_peers() {
        const std::ptrdiff_t offset = team_.shared() - team_.memory_of(team_.rank()).data();
        for (int rank = 0; rank < team_.size(); ++rank) {
            std::byte* memory = team_.memory_of(rank).data();
            peers_.push_back({memory, reinterpret_cast<const Slot*>(memory + offset)});
            if (rank != team_.rank()) others_.push_back(peers_.back().slots);
        }
    }

    mca::Team team_;
    Slot* own_;
    std::vector<Peer> peers_;
    std::uint64_t step_ = 0;
    std::uint64_t signature_ = 0;
    std::size_t awaited_ = 0;
    std::vector<const Slot*> others_;
    std::vector<const Slot*>::const_iterator next_to_poll_;
};

}  // namespace tenon::direct
