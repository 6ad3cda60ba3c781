// OpenSHMEM's puts, gets and atomics. With `waits` false, a function is the non-blocking (_nbi) form, which is complete
// after a quiet on its context.
#pragma once

#include "bindings/shmem/arguments.hpp"
#include "utils/shared_access.hpp"

#include <bit>

namespace tenon::shmem {

template <class T>
T load(const T* word) {
    return std::atomic_ref(*const_cast<T*>(word)).load(std::memory_order_acquire);
}

void put_bytes(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, int pe, bool waits = true);
void get_bytes(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, int pe, bool waits = true);
void put_with_signal(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, std::uint64_t* sig_addr,
                     std::uint64_t signal, int sig_op, int pe, bool waits);

struct Strides {
    std::ptrdiff_t dst;
    std::ptrdiff_t sst;
    std::size_t count;
    std::size_t element;
};
void put_strided(shmem_ctx_t ctx, void* dest, const void* source, const Strides& strides, int pe);
void get_strided(shmem_ctx_t ctx, void* dest, const void* source, const Strides& strides, int pe);

/// A strided copy between two local addresses.
void copy_strided(void* dest, const void* source, const Strides& strides);

/// Checks the arguments of an atomic. If the target PE's word is mapped in this process, returns its address for the
/// caller to operate on. Otherwise carries out the atomic remotely, and returns null. With `fetch` it only starts the
/// atomic, whose old value goes there.
void* map_or_apply(shmem_ctx_t ctx, const char* argument, const void* word, const tenon_atomic& atomic, int pe,
                   void* fetch = nullptr);

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

template <class T, std::uint32_t operation, bool fetches>
T apply(shmem_ctx_t ctx, const void* dest, T operand, int pe, T expected = {}) {
    using Bits = BitsOf<T>;
    std::uint64_t previous = 0;
    const tenon_atomic atomic{operation, sizeof(T), std::bit_cast<Bits>(operand), std::bit_cast<Bits>(expected),
                              fetches ? &previous : nullptr};
    if (void* const word = map_or_apply(ctx, "dest", dest, atomic, pe))
        previous = utils::apply_to_word(*static_cast<Bits*>(word), atomic);
    return std::bit_cast<T>(static_cast<Bits>(previous));
}

template <class T, std::uint32_t operation>
void start_fetching(shmem_ctx_t ctx, T* fetch, T* dest, T operand, int pe, T expected = {}) {
    using Bits = BitsOf<T>;
    const tenon_atomic atomic{operation, sizeof(T), std::bit_cast<Bits>(operand), std::bit_cast<Bits>(expected),
                              nullptr};
    if (void* const word = map_or_apply(ctx, "dest", dest, atomic, pe, not_null("fetch", fetch)))
        *fetch = std::bit_cast<T>(utils::apply_to_word(*static_cast<Bits*>(word), atomic));
}

template <class T, bool waits = true>
void shmem_put(shmem_ctx_t ctx, void* dest, const void* source, std::size_t nelems, int pe) {
    put_bytes(ctx, dest, source, bytes_in(nelems, sizeof(T)), pe, waits);
}
template <class T, bool waits = true>
void shmem_get(shmem_ctx_t ctx, void* dest, const void* source, std::size_t nelems, int pe) {
    get_bytes(ctx, dest, source, bytes_in(nelems, sizeof(T)), pe, waits);
}
template <class T>
void shmem_p(shmem_ctx_t ctx, T* dest, T value, int pe) {
    put_bytes(ctx, dest, &value, sizeof value, pe);
}
template <class T>
T shmem_g(shmem_ctx_t ctx, const T* source, int pe) {
    T value{};
    get_bytes(ctx, &value, source, sizeof value, pe);
    return value;
}
template <class T>
void shmem_iput(shmem_ctx_t ctx, void* dest, const void* source, std::ptrdiff_t dst, std::ptrdiff_t sst,
                std::size_t nelems, int pe) {
    put_strided(ctx, dest, source, {dst, sst, nelems, sizeof(T)}, pe);
}
template <class T>
void shmem_iget(shmem_ctx_t ctx, void* dest, const void* source, std::ptrdiff_t dst, std::ptrdiff_t sst,
                std::size_t nelems, int pe) {
    get_strided(ctx, dest, source, {dst, sst, nelems, sizeof(T)}, pe);
}
template <class T, bool waits = true>
void shmem_put_signal(shmem_ctx_t ctx, void* dest, const void* source, std::size_t nelems, std::uint64_t* sig_addr,
                      std::uint64_t signal, int sig_op, int pe) {
    put_with_signal(ctx, dest, source, bytes_in(nelems, sizeof(T)), sig_addr, signal, sig_op, pe, waits);
}

template <class T, std::uint32_t operation>
void update(shmem_ctx_t ctx, T* dest, T value, int pe) {
    apply<T, operation, false>(ctx, dest, value, pe);
}
template <class T, std::uint32_t operation>
T fetch_and_update(shmem_ctx_t ctx, T* dest, T value, int pe) {
    return apply<T, operation, true>(ctx, dest, value, pe);
}
template <class T, std::uint32_t operation>
void fetch_into(shmem_ctx_t ctx, T* fetch, T* dest, T value, int pe) {
    start_fetching<T, operation>(ctx, fetch, dest, value, pe);
}

template <class T>
void shmem_atomic_inc(shmem_ctx_t ctx, T* dest, int pe) {
    update<T, TENON_ATOMIC_ADD>(ctx, dest, 1, pe);
}
template <class T>
T shmem_atomic_fetch_inc(shmem_ctx_t ctx, T* dest, int pe) {
    return fetch_and_update<T, TENON_ATOMIC_ADD>(ctx, dest, 1, pe);
}
template <class T>
void shmem_atomic_fetch_inc_nbi(shmem_ctx_t ctx, T* fetch, T* dest, int pe) {
    fetch_into<T, TENON_ATOMIC_ADD>(ctx, fetch, dest, 1, pe);
}
template <class T>
T shmem_atomic_compare_swap(shmem_ctx_t ctx, T* dest, T cond, T value, int pe) {
    return apply<T, TENON_ATOMIC_COMPARE_EXCHANGE, true>(ctx, dest, value, pe, cond);
}
template <class T>
void shmem_atomic_compare_swap_nbi(shmem_ctx_t ctx, T* fetch, T* dest, T cond, T value, int pe) {
    start_fetching<T, TENON_ATOMIC_COMPARE_EXCHANGE>(ctx, fetch, dest, value, pe, cond);
}
template <class T>
T shmem_atomic_fetch(shmem_ctx_t ctx, const T* source, int pe) {
    using Bits = BitsOf<T>;
    std::uint64_t previous = 0;
    const void* const word = map_or_apply(ctx, "source", source, {TENON_ATOMIC_BIT_OR, sizeof(T), 0, 0, &previous}, pe);
    return word != nullptr ? load(static_cast<const T*>(word)) : std::bit_cast<T>(static_cast<Bits>(previous));
}
template <class T>
void shmem_atomic_fetch_nbi(shmem_ctx_t ctx, T* fetch, const T* source, int pe) {
    const tenon_atomic atomic{TENON_ATOMIC_BIT_OR, sizeof(T), 0, 0, nullptr};
    if (const void* const word = map_or_apply(ctx, "source", source, atomic, pe, not_null("fetch", fetch)))
        *fetch = load(static_cast<const T*>(word));
}

template <class T>
inline constexpr auto shmem_atomic_add = update<T, TENON_ATOMIC_ADD>;
template <class T>
inline constexpr auto shmem_atomic_fetch_add = fetch_and_update<T, TENON_ATOMIC_ADD>;
template <class T>
inline constexpr auto shmem_atomic_fetch_add_nbi = fetch_into<T, TENON_ATOMIC_ADD>;
template <class T>
inline constexpr auto shmem_atomic_and = update<T, TENON_ATOMIC_BIT_AND>;
template <class T>
inline constexpr auto shmem_atomic_fetch_and = fetch_and_update<T, TENON_ATOMIC_BIT_AND>;
template <class T>
inline constexpr auto shmem_atomic_fetch_and_nbi = fetch_into<T, TENON_ATOMIC_BIT_AND>;
template <class T>
inline constexpr auto shmem_atomic_or = update<T, TENON_ATOMIC_BIT_OR>;
template <class T>
inline constexpr auto shmem_atomic_fetch_or = fetch_and_update<T, TENON_ATOMIC_BIT_OR>;
template <class T>
inline constexpr auto shmem_atomic_fetch_or_nbi = fetch_into<T, TENON_ATOMIC_BIT_OR>;
template <class T>
inline constexpr auto shmem_atomic_xor = update<T, TENON_ATOMIC_BIT_XOR>;
template <class T>
inline constexpr auto shmem_atomic_fetch_xor = fetch_and_update<T, TENON_ATOMIC_BIT_XOR>;
template <class T>
inline constexpr auto shmem_atomic_fetch_xor_nbi = fetch_into<T, TENON_ATOMIC_BIT_XOR>;
template <class T>
inline constexpr auto shmem_atomic_set = update<T, TENON_ATOMIC_EXCHANGE>;
template <class T>
inline constexpr auto shmem_atomic_swap = fetch_and_update<T, TENON_ATOMIC_EXCHANGE>;
template <class T>
inline constexpr auto shmem_atomic_swap_nbi = fetch_into<T, TENON_ATOMIC_EXCHANGE>;

template <class T>
inline constexpr auto shmem_put_nbi = shmem_put<T, false>;
template <class T>
inline constexpr auto shmem_get_nbi = shmem_get<T, false>;
template <class T>
inline constexpr auto shmem_put_signal_nbi = shmem_put_signal<T, false>;
template <class T>
inline constexpr auto shmem_add = shmem_atomic_add<T>;
template <class T>
inline constexpr auto shmem_fadd = shmem_atomic_fetch_add<T>;
template <class T>
inline constexpr auto shmem_inc = shmem_atomic_inc<T>;
template <class T>
inline constexpr auto shmem_finc = shmem_atomic_fetch_inc<T>;
template <class T>
inline constexpr auto shmem_cswap = shmem_atomic_compare_swap<T>;
template <class T>
inline constexpr auto shmem_fetch = shmem_atomic_fetch<T>;
template <class T>
inline constexpr auto shmem_set = shmem_atomic_set<T>;
template <class T>
inline constexpr auto shmem_swap = shmem_atomic_swap<T>;

void shmem_ctx_fence(shmem_ctx_t ctx);
void shmem_ctx_quiet(shmem_ctx_t ctx);
void shmem_ctx_pe_quiet(shmem_ctx_t ctx, const int* target_pes, std::size_t npes);

}  // namespace tenon::shmem
