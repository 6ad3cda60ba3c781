// The coll mutant's broadcast of a few bytes through shared memory. The root fills its slot and raises the slot's
// number. Each other rank reads the slot, and then signals its own flag at the root.
#pragma once

#include "test/mutants/bug.hpp"

#include <tenon/mca/coll.hpp>

#include <array>
#include <atomic>
#include <cstdint>

namespace tenon::test {

class SlotBroadcast {
public:
    struct Slot {
        std::uint64_t number;
        std::uint64_t signature;
        std::array<std::byte, 48> data;
    };

    explicit SlotBroadcast(mca::Team team) : team_(team) {}

    [[nodiscard]] bool suits(mca::Call call) const {
        return call->operation == TENON_COLL_BROADCAST && team_.shape().mapped != 0 && call->size <= sizeof Slot::data;
    }

    void start(mca::Call call) {
        call_ = call;
        number_ = has_bug("number_has_16_bits") ? static_cast<std::uint16_t>(number_ + 1) : number_ + 1;
        if (team_.rank() != call->root) return;
        Slot& slot = slot_of(call->root);
        slot.signature = call->signature;
        mca::copy(std::span(slot.data).first(call->size), call.input().data());
        std::atomic_ref(slot.number).store(number_, std::memory_order_release);
        if (!has_bug("wakes_nobody")) team_.wake();
    }

    [[nodiscard]] bool test() const { return team_.rank() == call_->root ? have_all_read() : read(); }

private:
    [[nodiscard]] Slot& slot_of(int rank) const {
        return *reinterpret_cast<Slot*>(team_.memory_of(rank).data() +
                                        (team_.shared() - team_.memory_of(team_.rank()).data()));
    }

    [[nodiscard]] bool have_all_read() const {
        if (has_bug("guest_root_leaves_at_once") && team_.shape().guest != 0) return true;
        for (int rank = 0; rank < (has_bug("waits_for_32_ranks") ? std::min(team_.size(), 32) : team_.size()); ++rank) {
            if (rank != team_.rank() && team_.read(static_cast<std::uint32_t>(rank)) < number_) return false;
        }
        return true;
    }

    [[nodiscard]] bool read() const {
        Slot& slot = slot_of(call_->root);
        if (std::atomic_ref(slot.number).load(std::memory_order_acquire) < number_) return false;
        if (slot.signature != call_->signature && !has_bug("ignores_signature")) return false;
        mca::copy(call_.output(), slot.data.data());
        team_.signal(call_->root, static_cast<std::uint32_t>(team_.rank()), number_);
        return true;
    }

    mca::Team team_;
    mca::Call call_;
    std::uint64_t number_ = 0;
};

}  // namespace tenon::test
