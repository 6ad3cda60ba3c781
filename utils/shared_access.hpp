// Puts, gets and atomics on memory that is mapped here, and that other CPUs use at the same time.
#pragma once

#include "utils/bytes.hpp"

#include <tenon/mca/transport.h>

#include <atomic>
#include <cstdint>
#include <span>

namespace tenon::utils {

/// Returns when this thread's earlier stores are visible to all CPUs.
inline void drain_stores() noexcept {
#ifdef __SANITIZE_THREAD__
    // ThreadSanitizer refuses fences, and makes every sequentially consistent exchange a full one.
    std::atomic<int>().exchange(0, std::memory_order_seq_cst);
#else
    std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

/// Starts to fetch a cache line in exclusive state, so that a later store to it does not stall.
inline void prefetch_for_writing(const void* address) noexcept {
#ifdef __x86_64__
    asm volatile("prefetchw (%0)" : : "r"(address));  // the built-in needs a compiler flag for it
#else
    __builtin_prefetch(address, 1);
#endif
}

/// The same for each line of a range that begins with a line.
inline void prefetch_for_writing(Bytes range) noexcept {
    constexpr std::size_t line = 64;
    for (std::size_t offset = 0; offset < range.size(); offset += line) prefetch_for_writing(&range[offset]);
}

/// If the range is one aligned Word, calls `use` with it and returns true.
template <class Word, class Use>
bool as_word(std::byte* at, std::size_t size, Use use) {
    if (size != sizeof(Word) || reinterpret_cast<std::uintptr_t>(at) % sizeof(Word) != 0) return false;
    use(std::atomic_ref(*reinterpret_cast<Word*>(at)));
    return true;
}

/// Copies to shared memory. One aligned word of 4 or 8 bytes is stored atomically, since a rank may be polling it.
inline void write_shared(std::byte* target, Bytes source) {
    const auto store = [&]<class Word>(std::atomic_ref<Word> word) {
        word.store(take<Word>(source), std::memory_order_release);
    };
    const std::size_t size = source.size();
    if (as_word<std::uint64_t>(target, size, store) || as_word<std::uint32_t>(target, size, store)) return;
    copy_bytes(target, source);
}

inline void read_shared(std::byte* source, std::span<std::byte> target) {
    const auto load = [&](auto word) { copy_bytes(target.data(), bytes_of(word.load(std::memory_order_acquire))); };
    const std::size_t size = target.size();
    if (as_word<std::uint64_t>(source, size, load) || as_word<std::uint32_t>(source, size, load)) return;
    copy_bytes(target.data(), {source, size});
}

template <class Word>
Word apply_to_word(Word& target, const tenon_atomic& atomic) {
    const std::atomic_ref<Word> word(target);
    const auto operand = static_cast<Word>(atomic.operand);
    auto expected = static_cast<Word>(atomic.expected);
    switch (atomic.operation) {
        case TENON_ATOMIC_ADD: return word.fetch_add(operand);
        case TENON_ATOMIC_BIT_AND: return word.fetch_and(operand);
        case TENON_ATOMIC_BIT_OR: return word.fetch_or(operand);
        case TENON_ATOMIC_BIT_XOR: return word.fetch_xor(operand);
        case TENON_ATOMIC_EXCHANGE: return word.exchange(operand);
        default: word.compare_exchange_strong(expected, operand); return expected;
    }
}

/// Carries out a transport's atomic with the CPU's own instructions.
inline void apply_atomic(void* word, const tenon_atomic& atomic) {
    const std::uint64_t previous = atomic.width == 4 ? apply_to_word(*static_cast<std::uint32_t*>(word), atomic)
                                                     : apply_to_word(*static_cast<std::uint64_t*>(word), atomic);
    if (atomic.previous != nullptr) *atomic.previous = previous;
}

}  // namespace tenon::utils
