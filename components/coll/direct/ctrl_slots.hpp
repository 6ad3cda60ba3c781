#pragma once

#include "utils/shared_access.hpp"

#include <tenon/mca/team.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tenon::direct {

/// How the ranks keep in step: in each step every rank posts a note in its own memory, and reads those of all others.
///
/// Only its owner writes a note, and the release of `step` publishes it, with all that it points to. There are two,
/// used in turn: a rank posts step n + 2 after all have posted n + 1, which they do when they have finished with step
/// n.
class CtrlSlots {
public:
    struct alignas(128) Note {
        std::uint64_t step;
        std::uint64_t signature;
        std::array<std::byte, 48> brief;  ///< in the cache line that readers watch
        std::array<std::byte, 1984> text;
    };
    static constexpr std::uint32_t shared_size = 2 * sizeof(Note);

    explicit CtrlSlots(mca::Team team) : team_(team), own_(reinterpret_cast<Note*>(team.shared())) {}

    /// 0 or 1: what belongs to the next note is written in turn as well.
    [[nodiscard]] std::size_t next_turn() const { return (step_ + 1) % 2; }
    [[nodiscard]] Note& next() const { return own_[next_turn()]; }

    void post(std::uint64_t signature) {
        Note& note = next();
        const std::uint64_t step = ++step_;
        note.signature = signature_ = signature;
        std::atomic_ref(note.step).store(step, std::memory_order_release);
        if (peers_.empty()) [[unlikely]]
            find_peers();
        unseen_ = others_.begin();
        team_.wake();
    }

    /// Whether all have posted, for the same call. It looks that many times at a note that is not there.
    bool test(int looks = 1) {
        for (const std::uint64_t step = step_; unseen_ != others_.end(); ++unseen_) {
            const Note& note = (*unseen_)[step % 2];
            while (__atomic_load_n(&note.step, __ATOMIC_ACQUIRE) != step) {
                if (--looks <= 0) return false;
            }
            if (note.signature != signature_) return false;
        }
        return true;
    }

    /// After a step, when no rank reads the next note any more. It then costs no wait to post that soon.
    void prepare_next() const { utils::prefetch_for_writing(&next()); }

    [[nodiscard]] const Note& of(int rank) const { return peers_[static_cast<std::size_t>(rank)].notes[step_ % 2]; }
    [[nodiscard]] std::byte* memory_of(int rank) const { return peers_[static_cast<std::size_t>(rank)].memory; }

private:
    struct Peer {
        std::byte* memory;
        const Note* notes;
    };

    [[gnu::noinline]] void find_peers() {
        const std::ptrdiff_t offset = team_.shared() - team_.memory_of(team_.rank()).data();
        for (int rank = 0; rank < team_.size(); ++rank) {
            std::byte* memory = team_.memory_of(rank).data();
            peers_.push_back({memory, reinterpret_cast<const Note*>(memory + offset)});
            if (rank != team_.rank()) others_.push_back(peers_.back().notes);
        }
    }

    mca::Team team_;
    Note* own_;
    std::vector<Peer> peers_;
    std::uint64_t step_ = 0;
    std::uint64_t signature_ = 0;
    std::vector<const Note*> others_;
    std::vector<const Note*>::const_iterator unseen_;
};

}  // namespace tenon::direct
