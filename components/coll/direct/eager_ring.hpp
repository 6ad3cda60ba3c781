#pragma once

#include "components/coll/direct/reader.hpp"
#include "utils/bytes.hpp"
#include "utils/pages.hpp"
#include "utils/shared_access.hpp"

#include <tenon/mca/coll.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <vector>

namespace tenon::direct {

/// Runs small collectives in which data flows one way, so that a rank which only gives data need not wait: a
/// broadcast's or a scatter's root, the other ranks of a reduce or a gather, and the lower ranks of a scan. MPI
/// programs expect that.
///
///     a rank with input     copies it into its own ring, and publishes the call's slot
///     a rank with output    waits for that slot in the rings of its sources, and reads their data
///     every rank            says now and then how many calls it has finished, which frees their slots and payload
///
/// All ranks know each call's size, so they all compute the same slot and payload position, whether or not they write.
/// Only its owner writes a ring. The release store of `Slot::number` publishes the data to the acquire load in
/// `has_sources`. The release stores in `Finished` order a rank's reads before the writes that follow `has_room`.
///
/// A reader that lags may be waiting for an MPI message which the writer sends only later. An MPI would buffer the
/// calls. So a writer whose ring stays full moves to a larger one, and leaves its address in the old one's `Head`.
class EagerRing {
    using Clock = std::chrono::steady_clock;

    // The first ring's capacity. Each later ring has `growth` times that of the one before.
    static constexpr std::uint64_t slot_count = 64;
    static constexpr std::size_t payload_size = std::size_t{64} << 10;
    static constexpr std::size_t growth = 4;
    static constexpr std::size_t largest_scale = 256;

    // How many calls ahead a slot is prefetched. A reader's distance is the greater, so that one which keeps up with
    // its writer does not take back the lines that the writer has just fetched.
    static constexpr std::uint64_t writer_distance = 4;
    static constexpr std::uint64_t reader_distance = 12;

    struct alignas(64) Slot {
        std::uint64_t number;
        std::uint64_t signature;
        std::array<std::byte, 48> inline_data;
    };

    /// A count of calls, and of their payload bytes with the gaps.
    struct Progress {
        std::uint64_t calls;
        std::uint64_t bytes;
    };

    struct alignas(128) Finished : Progress {};

    /// A ring is this, then its slots, and then its payload.
    struct alignas(128) Head {
        std::uint64_t moved_at;  ///< the first call that is in the next ring, or 0. It publishes `next_offset`
        std::size_t next_offset;
    };

    struct Ring {
        static constexpr std::size_t size_at(std::size_t scale) {
            return sizeof(Head) + scale * (slot_count * sizeof(Slot) + payload_size);
        }

        [[nodiscard]] Slot* slots() const { return reinterpret_cast<Slot*>(head + 1); }
        [[nodiscard]] Slot& slot(std::uint64_t number) const { return slots()[number & (scale * slot_count - 1)]; }
        [[nodiscard]] std::byte* payload(std::uint64_t position) const {
            return reinterpret_cast<std::byte*>(slots() + scale * slot_count) + (position & (scale * payload_size - 1));
        }

        Head* head;
        std::size_t scale;
    };

public:
    static constexpr std::uint32_t shared_size =
        sizeof(Finished) + sizeof(Head) + slot_count * sizeof(Slot) + payload_size;

    /// `own` is this rank's `shared_size` bytes, which lie at the same offset on all ranks. A ring grows when it has
    /// been full for `growth_delay`.
    EagerRing(mca::Team team, std::byte* own, Reader& reader, Clock::duration growth_delay)
        : team_(team),
          rank_(team.rank()),
          ranks_(team.size()),
          finished_(reinterpret_cast<Finished*>(own)),
          reader_(reader),
          growth_delay_(growth_delay) {}

    [[nodiscard]] bool suits(mca::Call call) const {
        constexpr std::size_t largest_block = 8192;  // the most that Open MPI and MPICH send eagerly within a node
        constexpr unsigned one_way = 1U << TENON_COLL_BROADCAST | 1U << TENON_COLL_SCATTER | 1U << TENON_COLL_REDUCE |
                                     1U << TENON_COLL_GATHER | 1U << TENON_COLL_INCLUSIVE_SCAN |
                                     1U << TENON_COLL_EXCLUSIVE_SCAN;
        return (one_way >> call->operation & 1) != 0 && call->size <= largest_block &&
               record_size(call) <= payload_size / 2;
    }

    /// These two return true when the call is complete. `test` gives up after `polls` reads that find a slot empty.
    bool start(mca::Call call) {
        if (rings_.empty()) [[unlikely]]
            find_rings();
        call_ = call;
        place(record_size(call), call->element_size);
        assign_roles();
        return test(1);
    }

    bool test(int polls) {
        if (must_write_) {
            if (!has_room() && !try_to_grow()) return false;
            write();
        }
        if (!has_sources(polls)) return false;
        if (must_read_) read();
        // A waiting writer polls `finished_`, so each store there costs this rank a cache miss.
        if (!is_inline_ || number_ % (slot_count / 4) == 0) {
            std::atomic_ref(finished_->calls).store(number_, std::memory_order_release);
            std::atomic_ref(finished_->bytes).store(end_, std::memory_order_release);
            team_.wake();
        }
        return true;
    }

private:
    [[nodiscard]] std::size_t record_size(mca::Call call) const {
        return call->operation == TENON_COLL_SCATTER ? call->size * static_cast<std::size_t>(ranks_) : call->size;
    }

    // Numbers the call, and finds where its data lies. A record never wraps around the end of the payload.
    void place(std::size_t size, std::size_t element_size) {
        size_ = size;
        is_inline_ = size <= sizeof Slot::inline_data && element_size % 32 != 0;  // it is aligned only to 16
        if (!is_inline_) {
            if (end_ % payload_size + size > payload_size) end_ = utils::round_up(end_, payload_size);
            position_ = end_;
            end_ += utils::round_up(size, utils::false_sharing_size);
        }
        ++number_;
    }

    void assign_roles() {
        const int root = call_->root;
        switch (call_->operation) {
            case TENON_COLL_BROADCAST:
            case TENON_COLL_SCATTER:
                must_write_ = rank_ == root;
                must_read_ = rank_ != root || call_->operation == TENON_COLL_SCATTER;
                next_source_ = root;
                end_of_sources_ = root + 1;
                break;
            case TENON_COLL_REDUCE:
            case TENON_COLL_GATHER:
                must_write_ = rank_ != root;
                must_read_ = rank_ == root;
                next_source_ = 0;
                end_of_sources_ = must_read_ ? ranks_ : 0;
                break;
            default:
                must_write_ = rank_ != ranks_ - 1;
                must_read_ = true;
                next_source_ = 0;
                end_of_sources_ = rank_;
        }
    }

    bool has_room() {
        const auto fits = [this] {
            const std::size_t scale = ring_of(rank_).scale;
            return number_ - reusable_.calls <= scale * slot_count && end_ - reusable_.bytes <= scale * payload_size;
        };
        if (fits()) [[likely]]
            return true;
        Progress by_all{number_, end_};
        for (const Finished* other : others_finished_) {
            by_all.calls = std::min(by_all.calls, __atomic_load_n(&other->calls, __ATOMIC_ACQUIRE));
            by_all.bytes = std::min(by_all.bytes, __atomic_load_n(&other->bytes, __ATOMIC_ACQUIRE));
        }
        reusable_ = {std::max(reusable_.calls, by_all.calls), std::max(reusable_.bytes, by_all.bytes)};
        return fits();
    }

    // Called while the ring is full. Without the memory for a larger one, this rank goes on waiting.
    [[gnu::noinline]] bool try_to_grow() {
        Ring& ring = rings_[static_cast<std::size_t>(rank_)];
        if (ring.scale == largest_scale) return false;
        const Clock::time_point now = Clock::now();
        if (!full_since_) full_since_ = now;
        if (now - *full_since_ < growth_delay_) return false;
        full_since_ = now;
        Ring larger{nullptr, ring.scale * growth};
        try {
            larger.head = new (team_.allocate(Ring::size_at(larger.scale)).data()) Head{};
        } catch (const std::exception&) {
            return false;
        }
        std::uninitialized_value_construct_n(larger.slots(), larger.scale * slot_count);
        ring.head->next_offset =
            static_cast<std::size_t>(reinterpret_cast<std::byte*>(larger.head) - team_.memory_of(rank_).data());
        std::atomic_ref(ring.head->moved_at).store(number_, std::memory_order_release);
        ring = larger;
        reusable_ = {number_ - 1, is_inline_ ? end_ : position_};
        return true;
    }

    // Goes on to that rank's next ring, if the current call is not in the one that this rank knows.
    bool follow_move(int rank) {
        Ring& ring = rings_[static_cast<std::size_t>(rank)];
        const std::uint64_t moved_at = __atomic_load_n(&ring.head->moved_at, __ATOMIC_ACQUIRE);
        if (moved_at == 0 || moved_at > number_) [[likely]]
            return false;
        ring = {reinterpret_cast<Head*>(team_.memory_of(rank).data() + ring.head->next_offset), ring.scale * growth};
        return true;
    }

    void write() {
        must_write_ = false;
        full_since_.reset();
        const Ring& ring = ring_of(rank_);
        Slot& slot = ring.slot(number_);
        utils::copy_bytes(is_inline_ ? slot.inline_data.data() : ring.payload(position_),
                          {static_cast<const std::byte*>(call_->input), size_});
        slot.signature = call_->signature;
        std::atomic_ref(slot.number).store(number_, std::memory_order_release);
        const std::uint64_t last = std::min(number_ + writer_distance, reusable_.calls + slot_count);
        for (prefetched_ = std::max(prefetched_, number_); prefetched_ < last;)
            utils::prefetch_for_writing(&ring.slot(++prefetched_));
        team_.wake();
    }

    bool has_sources(int polls) {
        for (; next_source_ < end_of_sources_; ++next_source_) {
            if (next_source_ == rank_) continue;
            const Ring& ring = ring_of(next_source_);
            while (__atomic_load_n(&ring.slot(number_).number, __ATOMIC_ACQUIRE) != number_) {
                if (--polls <= 0 && !follow_move(next_source_)) return false;
            }
            if (ring.slot(number_).signature != call_->signature) return false;
            __builtin_prefetch(&ring.slot(number_ + reader_distance));
        }
        return true;
    }

    void read() {
        const std::size_t block =
            call_->operation == TENON_COLL_SCATTER ? static_cast<std::size_t>(rank_) * call_->size : 0;
        reader_.read(call_, {0, call_->size}, [&](int rank) -> const std::byte* {
            if (rank == rank_) return static_cast<const std::byte*>(call_->input) + block;
            const Ring& ring = ring_of(rank);
            return (is_inline_ ? ring.slot(number_).inline_data.data() : ring.payload(position_)) + block;
        });
    }

    [[nodiscard]] const Ring& ring_of(int rank) const { return rings_[static_cast<std::size_t>(rank)]; }

    [[gnu::noinline]] void find_rings() {
        const std::ptrdiff_t offset = reinterpret_cast<std::byte*>(finished_) - team_.memory_of(rank_).data();
        for (int rank = 0; rank < ranks_; ++rank) {
            auto* const finished = reinterpret_cast<Finished*>(team_.memory_of(rank).data() + offset);
            rings_.push_back({reinterpret_cast<Head*>(finished + 1), 1});
            if (rank != rank_) others_finished_.push_back(finished);
        }
    }

    mca::Team team_;
    int rank_;
    int ranks_;
    Finished* finished_;
    Reader& reader_;
    Clock::duration growth_delay_;
    std::vector<Ring> rings_;  // by rank: the latest that this rank has needed
    std::vector<const Finished*> others_finished_;

    // The current call:
    mca::Call call_;
    std::uint64_t number_ = 0;
    std::size_t size_ = 0;
    std::uint64_t position_ = 0;  // of its data, in a payload that never wraps
    bool is_inline_ = true;
    bool must_write_ = false;
    bool must_read_ = false;
    int next_source_ = 0;
    int end_of_sources_ = 0;
    std::optional<Clock::time_point> full_since_;

    std::uint64_t prefetched_ = 0;  // the last call whose slot this rank has prefetched in its own ring
    std::uint64_t end_ = 0;         // the payload bytes of all calls so far, with the gaps
    Progress reusable_{};  // the calls that take no room in this rank's ring: all have read them, or they are in an
                           // older one
};

}  // namespace tenon::direct
