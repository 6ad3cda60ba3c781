#pragma once

#include "base/rma/block.hpp"
#include "base/rma/free_ranges.hpp"
#include "base/topology/limits.hpp"
#include "framework/transport/transport.hpp"
#include "utils/mapping.hpp"

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

namespace tenon::base {

class HeapFork;
class HugePageCollapser;
class NodeMemory;
class PromisedMemory;

/// This rank's symmetric heap. Its address space is reserved once, and pages are committed as blocks are allocated.
/// Free memory always reads as zeros.
class Heap {
public:
    /// An array of this size or more holds only the pages that are touched. A smaller one in shared memory gets all its
    /// pages at once, as huge pages, which is faster.
    static constexpr std::size_t large_array_size = std::size_t{32} << 20;

    struct Options {
        std::size_t local_rank = 0;
        std::size_t local_ranks = 1;
        bool may_be_pinned = false;  ///< some transport registers memory with a library that may pin it
        bool is_rdma = false;        ///< the job's network does pin it
        bool copies_at_fork = true;  ///< memory_fork_copy
    };

    /// Only an array of the program's may be lazy in shared memory, and only arrays are copied for a child of fork().
    enum class Use : std::uint8_t { array, component };

    /// `provider` is the transport that supplies the memory. If it is null, the heap is private memory. The program's
    /// allocations may use `limit` bytes. Components get `spare` more, so that a full heap does not stop a collective.
    Heap(framework::Transport* provider, std::size_t limit, std::size_t spare, NodeMemory& node_memory,
         const Options& options);
    Heap(const Heap&) = delete;
    Heap& operator=(const Heap&) = delete;
    ~Heap();

    [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
    [[nodiscard]] framework::Transport* provider() const { return provider_; }
    [[nodiscard]] std::size_t limit() const { return limit_; }
    [[nodiscard]] std::size_t used() const;

    /// Tracks how much of the node's memory this rank may still commit.
    [[nodiscard]] MemoryBudget& budget() { return budget_; }

    /// Allocates a range of offsets, without committing its pages. `size` is a multiple of utils::false_sharing_size.
    /// With a `lowest` of `limit()`, the range comes from the spare part.
    std::optional<std::size_t> take(std::size_t size, std::size_t alignment, std::size_t lowest);

    /// Backs a range with memory, or promises that memory and counts it against the budgets of the node's ranks. Throws
    /// OutOfMemory.
    void commit(std::size_t offset, std::size_t size, Use use);

    /// Copies the start of a committed block into a new one, and leaves untouched what was untouched.
    void copy(std::size_t target_offset, Block source);

    /// Frees a range, which may be a part of a component's block. `was_committed` is false if `commit` failed or was
    /// never called.
    void give_back(std::size_t offset, std::size_t size, bool was_committed);

    /// The listener is called for each committed block that is freed, before its pages are released, with no lock of
    /// the heap held.
    void before_giving_back(std::function<void(std::span<std::byte>)> listener) { listener_ = std::move(listener); }

private:
    /// This heap, and those of the node's other ranks if they are mapped with it.
    [[nodiscard]] std::span<std::byte> mapped_heaps() const;

    friend class HeapFork;

    struct Committed {
        std::size_t size;
        Use use;
        bool is_lazy;  // its pages are allocated when they are touched
    };

    /// Appends the parts of `block`, which begins `whole`, that may hold data. In the node's file it may miss a page.
    void find_touched(Block block, const Committed& whole, std::vector<Block>& touched) const;

    /// Copies `source`, which begins `whole`, to memory that holds zeros.
    void copy_out(std::byte* target, Block source, const Committed& whole) const;
    void forget(Block part);
    void release_pages(Block block, FreeRanges::Range free, bool was_committed);

    NodeMemory& node_memory_;
    bool is_rdma_;
    framework::Transport* provider_;
    utils::Mapping private_memory_;
    std::span<std::byte> bytes_;
    std::optional<std::size_t> file_offset_;  // set if the heap lies in the node's file
    // Guards `free_`, `used_` and `blocks_`. It is held during the provider's `decommit`, and across a fork.
    mutable std::mutex mutex_;
    std::size_t limit_;
    FreeRanges free_;
    std::size_t used_ = 0;
    std::function<void(std::span<std::byte>)> listener_;
    std::map<std::size_t, Committed> blocks_;  // those below `limit_`, by offset
    std::unique_ptr<PromisedMemory> promised_;
    MemoryBudget budget_;
    std::unique_ptr<HugePageCollapser> collapser_;  // null unless the heap is in the file and may have huge pages
    std::unique_ptr<HeapFork> fork_;
};

/// A heap large enough that the machine's memory runs out first, within what the process's limits allow.
std::size_t default_heap_size(int local_ranks);

/// The most that a default heap may have if it is private memory, which `ulimit -d` counts.
std::size_t largest_private_heap();

}  // namespace tenon::base
