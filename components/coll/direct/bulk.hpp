#pragma once

#include "components/coll/direct/ctrl_slots.hpp"
#include "components/coll/direct/reader.hpp"
#include "utils/bytes.hpp"
#include "utils/polled_coroutine.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace tenon::direct {

/// Runs the collectives whose data does not fit in a control slot. Every rank does this for each chunk:
///
///   1. expose its input      in place if that is symmetric memory, or else by a copy to a bounce buffer
///   2. post a Descriptor     and wait for those of all peers
///   3. move the data, in one of these ways:
///      read                  read the peers' inputs, and copy or reduce them to its own output
///      write                 write its own input to the peers' outputs (a broadcast writes part, reads the rest)
///      read slices           reduce one slice to a bounce buffer, post and wait again, read all ranks' slices
///      return slices         for two ranks: reduce one slice back into the peer's bounce buffer, post and wait again
///      write slices          reduce one slice, and write it to the outputs
///
/// After the last chunk the ranks post and wait once more, if peers may still be using their input or output.
///
/// Each rank makes the choice in step 1 for itself. All make the same choice in step 3, from the first descriptors.
/// They write only if all outputs are symmetric memory; writing spreads the work and saves a transfer between caches.
/// Slices are for large reduce and allreduce calls.
class Bulk {
public:
    Bulk(mca::Team team, CtrlSlots& slots, Reader& reader, std::size_t bounce_size)
        : team_(team), slots_(slots), reader_(reader), bounce_size_(bounce_size) {}

    /// With buffers of this size, only an alltoallv or a reduction of huge elements allocates memory.
    static std::size_t bounce_buffers_size(std::size_t bounce_size, int ranks);
    void use_bounce_buffers(std::span<std::byte> buffers) { bounce_buffers_ = buffers; }

    /// `block` is the size of the longest block that this rank knows of. `contributes` says whether any other rank
    /// reads this rank's input.
    utils::PolledCoroutine run(mca::Call call, std::size_t block, bool contributes);

private:
    /// Where peers find a rank's input.
    enum class Location : std::uint8_t { nowhere, bounce, input };

    /// What a rank posts in its control slot. Offsets count from the start of that rank's symmetric memory.
    struct Descriptor {
        Location location = Location::nowhere;
        bool has_private_output = false;
        std::size_t output = 0;  // the offset of the output, unless that is private
        /// Where the current chunk of the first input block starts. In an alltoallv, where the rank's table of Entry
        /// starts.
        std::size_t offset = 0;
        std::size_t pitch = 0;  // the bytes between this chunk in one input block and in the next
        std::size_t longest_block = 0;
        std::uint64_t size_checksum = 0;
    };

    /// In an alltoallv, where one destination finds its data. A rank exposes one Entry for each rank.
    struct Entry {
        std::size_t offset;      // where the current chunk starts
        std::size_t block_size;  // the size of the whole block, not of the chunk
    };

    /// What the descriptors of all ranks say together. It is the same on every rank.
    struct Summary {
        bool any_bounce = false;
        bool any_input = false;
        bool any_private_output = false;
        std::size_t longest_block = 0;
        std::uint64_t size_checksum = 0;
    };

    [[nodiscard]] bool goes_in_slices() const;
    [[nodiscard]] bool is_symmetric(utils::Bytes buffer) const;
    [[nodiscard]] bool may_expose_in_place() const;
    [[nodiscard]] bool has_output() const;
    [[nodiscard]] bool is_better_written() const;
    [[nodiscard]] std::size_t chunk_size() const;
    [[nodiscard]] std::size_t offset_of(const std::byte* own) const;
    [[nodiscard]] Chunk slice_of(Chunk chunk, int rank) const;
    [[nodiscard]] std::uint64_t size_checksum() const;

    std::span<std::byte> next_bounce(std::size_t size);
    void expose_input(Chunk chunk, Descriptor& descriptor);
    void expose_alltoallv_input(Chunk chunk, Descriptor& descriptor);
    void post(const Descriptor& descriptor);

    [[nodiscard]] Descriptor descriptor_of(int rank) const;
    [[nodiscard]] Entry entry_of(int rank) const;
    [[nodiscard]] Summary summarize() const;
    void check_block_sizes() const;
    void find_sources(Chunk chunk);
    [[nodiscard]] std::byte* output_of(int rank) const;
    void fold(Chunk chunk, Chunk part, std::byte* result);
    utils::PolledCoroutine read_slices(Chunk chunk);
    utils::PolledCoroutine return_slices(Chunk chunk);
    void write_slice(Chunk chunk);
    void write_blocks();
    void split_broadcast();

    mca::Team team_;
    CtrlSlots& slots_;
    Reader& reader_;
    std::size_t bounce_size_;
    std::span<std::byte> bounce_buffers_;    // two halves, one for each control slot
    std::span<std::byte> memory_;            // this rank's symmetric memory
    std::vector<const std::byte*> sources_;  // by rank: where the current chunk of its input starts
    mca::Call call_;
    Descriptor posted_;  // a copy, so that this rank need not read its own slot
};

}  // namespace tenon::direct
