// What the mutant transport does to its own rank's memory: the reservation, the keys of regions, and atomics.
#pragma once

#include "test/mutants/bug.hpp"

#include <tenon/mca/transport.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>

namespace tenon::test {

template <class Word>
Word result_of(const tenon_atomic& atomic, Word before) {
    const auto operand = static_cast<Word>(atomic.operand);
    switch (atomic.operation) {
        case TENON_ATOMIC_ADD: return before + operand;
        case TENON_ATOMIC_BIT_AND: return before & operand;
        case TENON_ATOMIC_BIT_OR:
            return sizeof(Word) == 4 && has_bug("narrow_or_is_xor") ? before ^ operand : before | operand;
        case TENON_ATOMIC_BIT_XOR: return before ^ operand;
        case TENON_ATOMIC_EXCHANGE: return operand;
        default:
            const std::uint64_t compared = has_bug("compares_low_half") ? UINT32_MAX : UINT64_MAX;
            return ((before ^ atomic.expected) & compared) == 0 ? operand : before;
    }
}

template <class Word>
Word apply_to(std::byte* address, const tenon_atomic& atomic) {
    const std::atomic_ref word(*reinterpret_cast<Word*>(address));
    Word before = word.load();
    if (atomic.operation == TENON_ATOMIC_BIT_XOR && has_bug("xor_is_not_atomic")) {
        word.store(result_of(atomic, before));
        return before;
    }
    while (!word.compare_exchange_weak(before, result_of(atomic, before))) {
    }
    return before;
}

/// Returns the word's old value.
inline std::uint64_t apply(std::byte* address, const tenon_atomic& atomic) {
    if (atomic.width == 4 && has_bug("previous_is_sign_extended"))
        return static_cast<std::uint64_t>(static_cast<std::int32_t>(apply_to<std::uint32_t>(address, atomic)));
    const bool is_widened = has_bug("add_carries_into_neighbour") && atomic.operation == TENON_ATOMIC_ADD &&
                            reinterpret_cast<std::uintptr_t>(address) % 8 == 0;
    return atomic.width == 8 || is_widened ? apply_to<std::uint64_t>(address, atomic)
                                           : apply_to<std::uint32_t>(address, atomic);
}

/// The entries that need no packets. A key is the region's address.
class OwnMemory {
public:
    OwnMemory() = default;
    OwnMemory(const OwnMemory&) = delete;
    OwnMemory& operator=(const OwnMemory&) = delete;
    ~OwnMemory() {
        if (!reserved_.empty() && !has_bug("close_leaks_reservation")) ::munmap(reserved_.data(), reserved_.size());
    }

    void* reserve(std::size_t size) {
        void* const address =
            ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (address == MAP_FAILED) throw std::bad_alloc();
        reserved_ = {static_cast<std::byte*>(address), size};
        return address;
    }

    // The kernel gives a page memory when it is first touched.
    static void commit(void* address, std::size_t size) {
        if (has_bug("large_commit_clears") && size >= 1 << 20) decommit(address, size);
    }

    static void decommit(void* address, std::size_t size) {
        ::madvise(address, has_bug("decommit_frees_one_more") ? size + 1 : size, MADV_DONTNEED);
    }

    void register_region(tenon_region& region) {
        if (has_bug("registrations_run_out") && ++registrations_ > 4096) throw std::bad_alloc();
        auto* const start = static_cast<std::byte*>(region.address);
        const std::size_t lead = has_bug("region_starts_at_page") ? reinterpret_cast<std::uintptr_t>(start) % 4096 : 0;
        region.key = region.handle = new Key{start - lead};
        region.key_size = sizeof(Key);
        if (has_bug("key_inside_region")) region.key = static_cast<void*>(&region.address);
    }

    static void deregister_region(tenon_region& region) {
        if (!has_bug("deregister_leaks")) delete static_cast<Key*>(region.handle);
    }

private:
    struct Key {
        std::byte* start;
    };

    std::span<std::byte> reserved_;
    std::atomic<int> registrations_ = 0;
};

}  // namespace tenon::test
