#pragma once

#include "components/coll/direct/ctrl_slots.hpp"
#include "components/coll/direct/reader.hpp"
#include "utils/bytes.hpp"
#include "utils/polled_coroutine.hpp"

#include <cstddef>
#include <span>
#include <vector>

namespace tenon::direct {

/// Calls whose data does not fit in a note. A rank points its peers at its input if that is symmetric memory, and
/// otherwise copies it, a chunk at a time, to a stage that they can read. Each rank decides that for itself. Where the
/// outputs are symmetric too, ranks write to each other's, which spreads the work and spares the caches a trip.
class Bulk {
public:
    Bulk(mca::Team team, CtrlSlots& notes, Reader& reader, std::size_t stage_size)
        : team_(team), notes_(notes), reader_(reader), stage_size_(stage_size) {}

    /// `block` is the size of the longest that this rank knows of.
    utils::PolledCoroutine run(mca::Call call, std::size_t block, bool contributes);

private:
    enum class Place : std::uint8_t { nowhere, stage, input };

    /// What a note holds. Offsets are in its rank's memory.
    struct Pointer {
        Place place = Place::nowhere;
        bool has_private_output = false;
        std::size_t output = 0;
        std::size_t offset = 0;  // of the chunk in the first block; in an alltoallv, of a table of Entry
        std::size_t pitch = 0;   // from one block to the next
        std::size_t longest_block = 0;
        std::uint64_t balance = 0;
    };

    struct Entry {
        std::size_t offset;      // of the chunk
        std::size_t block_size;  // of the whole block
    };

    struct Survey {
        bool any_stage = false;
        bool any_input = false;
        bool any_private_output = false;
        std::size_t longest_block = 0;
        std::uint64_t balance = 0;
    };

    [[nodiscard]] bool goes_in_slices() const;
    [[nodiscard]] bool is_symmetric(utils::Bytes buffer) const;
    [[nodiscard]] bool may_point_at_input() const;
    [[nodiscard]] bool has_output() const;
    [[nodiscard]] bool is_better_written() const;
    [[nodiscard]] std::size_t chunk_size() const;
    [[nodiscard]] std::size_t offset_of(const std::byte* own) const;
    [[nodiscard]] Chunk slice_of(Chunk chunk, int rank) const;
    [[nodiscard]] std::uint64_t balance() const;

    std::span<std::byte> next_stage(std::size_t size);
    void present(Chunk chunk, Pointer& pointer);
    void present_unequal(Chunk chunk, Pointer& pointer);
    void post(const Pointer& pointer);

    [[nodiscard]] Pointer pointer_of(int rank) const;
    [[nodiscard]] Entry entry_of(int rank) const;
    [[nodiscard]] Survey survey() const;
    void check_block_sizes() const;
    void find_sources(Chunk chunk);
    [[nodiscard]] std::byte* output_of(int rank) const;
    void fold(Chunk chunk, Chunk part, std::byte* result);
    utils::PolledCoroutine read_slices(Chunk chunk);
    void write_slice(Chunk chunk);
    void write_blocks();
    void share_broadcast();

    mca::Team team_;
    CtrlSlots& notes_;
    Reader& reader_;
    std::size_t stage_size_;
    std::span<std::byte> stages_;  // two, which go with the two notes
    std::span<std::byte> memory_;
    std::vector<const std::byte*> sources_;
    mca::Call call_;
    Pointer posted_;
};

}  // namespace tenon::direct
