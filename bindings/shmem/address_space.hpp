#pragma once

#include "bindings/shmem/standard.hpp"

#include <tenon/team.hpp>

#include <map>
#include <shared_mutex>

namespace tenon::shmem {

/// A PE's symmetric objects: the program's variables, and the blocks of shmem_malloc. It must outlive the Runtime.
class AddressSpace {
public:
    /// The region that holds a symmetric range, and the range's offset in it.
    struct Location {
        const detail::Region& region;
        std::size_t offset;
    };

    /// Collective. The blocks may take `limit` bytes in all.
    AddressSpace(Team world, std::size_t limit);

    /// The local address of the range on world PE `pe`. Null unless the range is symmetric, and that PE is connected
    /// and its heap is mapped in this process.
    [[nodiscard]] std::byte* mapped(const void* address, std::size_t size, int pe) const {
        std::size_t offset = 0;
        if (tenon_shmem_locate(&ranges_, address, size, &offset) == 0) return nullptr;
        std::byte* const heap = heap_of(pe);
        return heap != nullptr ? heap + offset : nullptr;
    }
    [[nodiscard]] std::byte* heap_of(int pe) const {
        const auto index = static_cast<unsigned>(pe);
        return index < heaps_.size() ? heaps_[index].load(std::memory_order_acquire) : nullptr;
    }
    [[nodiscard]] const tenon_shmem_ranges& ranges() const { return ranges_; }

    [[nodiscard]] bool is_symmetric(const void* address) const;

    /// Whether the range is read-only data of the program, which is identical on all PEs.
    [[nodiscard]] bool is_constant(const void* address, std::size_t size) const;

    /// `find` and `in_heap` throw UsageError, naming `argument`, unless the range is symmetric.
    [[nodiscard]] Location find(const char* argument, const void* address, std::size_t size) const;

    /// The address of the same bytes in this PE's heap, where peers read them fastest. A global variable has a second
    /// address there. An empty range is not checked.
    [[nodiscard]] std::byte* in_heap(const char* argument, const void* address, std::size_t size) const {
        if (is_in_heap(address, size)) [[likely]]
            return static_cast<std::byte*>(const_cast<void*>(address));
        return size == 0 ? nullptr : find_in_heap(argument, address, size);
    }

    /// As `in_heap`, but it also accepts read-only data, whose address it returns unchanged.
    [[nodiscard]] const std::byte* source_in_heap(const void* source, std::size_t size) const {
        if (is_in_heap(source, size)) [[likely]]
            return static_cast<const std::byte*>(source);
        return find_source(source, size);
    }

    /// Waits until `holds()`, a condition on memory that other PEs write. `words`, at least 1, is how many words each
    /// call of it reads.
    template <class Holds>
    void wait_until(Holds holds, std::size_t words = 1) const {
        if (!holds()) variables_.wait_until(0, holds, words);
    }

    /// Collective. Allocates zeroed memory, or throws OutOfMemory on all PEs. `released` is the size of a block that
    /// shmem_realloc is about to free, and does not count against the limit.
    void* allocate(std::size_t size, std::size_t alignment, std::size_t released = 0);

    /// `size_of_block` and `free` throw UsageError unless a block begins at `address`.
    [[nodiscard]] std::size_t size_of_block(const void* address) const;
    void free(const void* address);

private:
    [[nodiscard]] bool is_in_heap(const void* address, std::size_t size) const {
        const std::size_t offset = reinterpret_cast<std::uintptr_t>(address) - ranges_.heap;
        const std::size_t end = __atomic_load_n(&ranges_.heap_size, __ATOMIC_RELAXED);
        return offset < end && size <= end - offset;
    }

    void share_variables();
    [[nodiscard]] const detail::Region* region_around(const void* address, std::size_t& offset) const;
    [[nodiscard]] std::byte* find_in_heap(const char* argument, const void* address, std::size_t size) const;
    [[nodiscard]] const std::byte* find_source(const void* source, std::size_t size) const;

    tenon_shmem_ranges ranges_{};
    std::span<const std::atomic<std::byte*>> heaps_;
    Team world_;
    std::size_t limit_;
    std::size_t used_ = 0;
    bool is_one_program_ = false;
    std::size_t largest_alignment_ = 0;  // the largest alignment that all PEs' heaps have
    detail::Region variables_;           // never empty
    /// Guards `blocks_`. No other lock is taken under it.
    mutable std::shared_mutex mutex_;
    std::map<std::uintptr_t, detail::Region> blocks_;
};

}  // namespace tenon::shmem
