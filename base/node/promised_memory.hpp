#pragma once

#include "base/node/node_memory.hpp"

#include <atomic>
#include <cstdint>
#include <span>

namespace tenon::base {

/// Counts the memory that a node's ranks have been granted, but that the kernel does not yet show as used: the
/// untouched pages of lazy blocks, and the copies that are being made for children of fork(). A lazy block is one whose
/// pages are allocated only when they are touched. Any rank can measure any other's heap without its help.
class PromisedMemory {
public:
    PromisedMemory(NodeMemory& memory, std::size_t local_rank, std::size_t local_ranks, std::span<std::byte> heap);
    PromisedMemory(const PromisedMemory&) = delete;
    PromisedMemory& operator=(const PromisedMemory&) = delete;
    ~PromisedMemory();

    /// Records a block of this rank's heap that has been committed. Only one thread at a time may call this or
    /// `remove`.
    void add(std::size_t offset, std::size_t size, bool is_lazy) noexcept;

    /// Call it after the block's pages have been released.
    void remove(std::size_t size, bool is_lazy) noexcept;

    /// Tells the other ranks how much this one has yet to copy for a child.
    void set_copying(std::uint64_t bytes) noexcept { own_.copying = bytes; }

    /// An upper bound for the whole node, which costs no system call.
    [[nodiscard]] std::uint64_t at_most() const noexcept;

    /// Makes `at_most` exact, by finding the touched pages. That takes a few milliseconds for each GiB.
    void measure();

private:
    /// The owner writes all words but `settled`, which any rank may raise. The three totals never fall, so a
    /// measurement stays a valid bound however late it is stored.
    struct alignas(utils::false_sharing_size) Slot {
        std::atomic<std::uint64_t> added;    ///< the total size of all blocks so far
        std::atomic<std::uint64_t> removed;  ///< that of the freed ones
        std::atomic<std::uint64_t> settled;  ///< `removed` plus the touched bytes, when they were last measured
        std::atomic<std::uint64_t> lazy;     ///< the size of the lazy blocks that exist now
        std::atomic<std::uint64_t> copying;
        std::atomic<std::uint64_t> extent;  ///< no block has reached beyond this offset
        std::atomic<std::uint64_t> start;   ///< of the heap: its offset in the node's file, or else its address
        std::atomic<bool> is_in_file;

        [[nodiscard]] std::uint64_t untouched() const noexcept;
    };

    [[nodiscard]] std::uint64_t touched_bytes(const Slot& slot) const;

    NodeMemory& memory_;
    std::span<Slot> slots_;
    Slot& own_;
};

}  // namespace tenon::base
