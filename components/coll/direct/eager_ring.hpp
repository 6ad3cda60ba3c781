#pragma once

#include "components/coll/direct/reader.hpp"
#include "utils/bytes.hpp"
#include "utils/pages.hpp"
#include "utils/shared_access.hpp"

#include <tenon/mca/coll.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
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
/// All ranks know each call's size, so they all compute the same slot and payload offset, whether or not they write.
/// Only its owner writes a ring. The release store of `Slot::number` publishes the data to the acquire load in
/// `has_sources`. The release store of `finished` orders a rank's reads before the writes that follow `has_room`.
class EagerRing {
    static constexpr std::uint64_t slot_count = 64;
    static constexpr std::size_t payload_size = std::size_t{64} << 10;

    struct alignas(64) Slot {
        std::uint64_t number;
        std::uint64_t signature;
        std::array<std::byte, 48> inline_data;
    };

    struct Ring {
        std::array<Slot, slot_count> slots;
        alignas(128) std::uint64_t finished;
        alignas(128) std::array<std::byte, payload_size> payload;
    };

public:
    static constexpr std::uint32_t shared_size = sizeof(Ring);

    /// `own` is this rank's `shared_size` bytes, which lie at the same offset on all ranks.
    EagerRing(mca::Team team, std::byte* own, Reader& reader)
        : team_(team), rank_(team.rank()), ranks_(team.size()), own_(reinterpret_cast<Ring*>(own)), reader_(reader) {}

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
            if (!has_room()) return false;
            write();
        }
        if (!has_sources(polls)) return false;
        if (must_read_) read();
        // A waiting writer polls `finished`, so each store of it costs this rank a cache miss.
        if (!is_inline_ || number_ % (slot_count / 4) == 0) {
            std::atomic_ref(own_->finished).store(number_, std::memory_order_release);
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
            offset_ = end_ % payload_size;
            end_ += utils::round_up(size, utils::false_sharing_size);
        }
        ends_[++number_ % ends_.size()] = end_;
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
            return number_ - finished_by_all_ <= slot_count &&
                   end_ - ends_[finished_by_all_ % ends_.size()] <= payload_size;
        };
        if (fits()) [[likely]]
            return true;
        finished_by_all_ = number_;
        for (const Ring* ring : rings_) {
            if (ring != own_)
                finished_by_all_ = std::min(finished_by_all_, __atomic_load_n(&ring->finished, __ATOMIC_ACQUIRE));
        }
        return fits();
    }

    void write() {
        must_write_ = false;
        Slot& slot = own_->slots[number_ % slot_count];
        utils::copy_bytes(is_inline_ ? slot.inline_data.data() : &own_->payload[offset_],
                          {static_cast<const std::byte*>(call_->input), size_});
        slot.signature = call_->signature;
        std::atomic_ref(slot.number).store(number_, std::memory_order_release);
        team_.wake();
    }

    bool has_sources(int polls) {
        for (; next_source_ < end_of_sources_; ++next_source_) {
            if (next_source_ == rank_) continue;
            const Slot& slot = ring_of(next_source_).slots[number_ % slot_count];
            while (__atomic_load_n(&slot.number, __ATOMIC_ACQUIRE) != number_) {
                if (--polls <= 0) return false;
            }
            if (slot.signature != call_->signature) return false;
        }
        return true;
    }

    void read() {
        const std::size_t block =
            call_->operation == TENON_COLL_SCATTER ? static_cast<std::size_t>(rank_) * call_->size : 0;
        reader_.read(call_, {0, call_->size}, [&](int rank) {
            if (rank == rank_) return static_cast<const std::byte*>(call_->input) + block;
            const Ring& ring = ring_of(rank);
            return (is_inline_ ? ring.slots[number_ % slot_count].inline_data.data() : &ring.payload[offset_]) + block;
        });
    }

    [[nodiscard]] const Ring& ring_of(int rank) const { return *rings_[static_cast<std::size_t>(rank)]; }

    [[gnu::noinline]] void find_rings() {
        const std::ptrdiff_t offset = reinterpret_cast<std::byte*>(own_) - team_.memory_of(rank_).data();
        for (int rank = 0; rank < ranks_; ++rank)
            rings_.push_back(reinterpret_cast<const Ring*>(team_.memory_of(rank).data() + offset));
    }

    mca::Team team_;
    int rank_;
    int ranks_;
    Ring* own_;
    Reader& reader_;
    std::vector<const Ring*> rings_;

    // The current call:
    mca::Call call_;
    std::uint64_t number_ = 0;
    std::size_t size_ = 0;
    std::size_t offset_ = 0;  // in the payload
    bool is_inline_ = true;
    bool must_write_ = false;
    bool must_read_ = false;
    int next_source_ = 0;
    int end_of_sources_ = 0;

    std::uint64_t finished_by_all_ = 0;                 // as last read
    std::uint64_t end_ = 0;                             // the payload bytes of all calls so far, with the gaps
    std::array<std::uint64_t, 2 * slot_count> ends_{};  // `end_` after each of the latest calls
};

}  // namespace tenon::direct
