#pragma once

#include <tenon/mca/copy.h>
#include <tenon/detail/region.hpp>
#include <tenon/layout.hpp>

#include <array>
#include <atomic>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <utility>

namespace tenon {
namespace detail {

/// A type that the CPU loads and stores whole.
template <class T>
concept Word = std::atomic_ref<T>::is_always_lock_free && sizeof(T) <= 8 && alignof(T) == sizeof(T);

template <class T>
concept AtomicWord = Word<T> && (sizeof(T) >= 4);

template <class T>
concept AtomicInteger = AtomicWord<T> && std::integral<T>;

template <class T>
concept AtomicNumber = AtomicInteger<T> || (AtomicWord<T> && std::floating_point<T>);

}  // namespace detail

/// What Symmetric::put_signal does to the signal's word.
enum class SignalOp : std::uint8_t { set, add };

/// An array that every rank of a team holds, and that any of them reads and writes without the owner's help.
/// Team::allocate makes one. A rank or index out of range throws UsageError.
///
/// It can be moved, but not copied. The destructor flushes this rank's operations, but does not wait for the other
/// ranks' destructors: peers may keep using this rank's part until every rank has destroyed its own Symmetric.
template <class T>
class Symmetric {
    static_assert(std::is_trivially_copyable_v<T>, "symmetric memory is copied as bytes");

public:
    /// Empty, until another is moved into it.
    Symmetric() = default;
    explicit Symmetric(detail::Region region) noexcept : region_(std::move(region)) {}

    /// Elements on each rank.
    [[nodiscard]] std::size_t size() const noexcept { return region_.count(); }

    /// This rank's part. It never moves.
    [[nodiscard]] std::span<T> local() const noexcept { return {reinterpret_cast<T*>(region_.local()), size()}; }

    /// Returns when the source may be reused. The target has the data after Runtime::flush or a barrier.
    void put(int rank, std::size_t index, const T& value) const {
        T* target = region_.mapped<T>(rank, index, 1);
        if (target == nullptr) [[unlikely]] {
            put_unmapped(rank, index, value);
        } else if constexpr (detail::Word<T>) {
            std::atomic_ref(*target).store(value, std::memory_order_release);
        } else {
            std::memmove(static_cast<void*>(target), &value, sizeof(T));
        }
    }

    void put(int rank, std::size_t index, std::span<const T> values) const {
        if (T* target = region_.mapped<T>(rank, index, values.size())) [[likely]] {
            copy(target, values.data(), values.size());
        } else {
            region_.put(rank, index * sizeof(T), std::as_bytes(values));
        }
    }

    [[nodiscard]] T get(int rank, std::size_t index) const {
        if (T* source = region_.mapped_for_reading<T>(rank, index, 1)) [[likely]]
            return load(*source);
        std::array<std::byte, sizeof(T)> bytes{};
        region_.get(rank, index * sizeof(T), bytes);
        return std::bit_cast<T>(bytes);
    }

    void get(int rank, std::size_t index, std::span<T> values) const {
        if (const T* source = region_.mapped_for_reading<T>(rank, index, values.size())) [[likely]] {
            copy(values.data(), source, values.size());
        } else {
            region_.get(rank, index * sizeof(T), std::as_writable_bytes(values));
        }
    }

    /// Strided and indexed forms. `there` selects elements of that rank's array, and `here` selects the same number of
    /// elements of `values`. Without `here`, `values` holds just those elements, end to end. The two sets of elements
    /// must not overlap.
    void put(int rank, const Layout& there, std::span<const T> values) const {
        put(rank, there, values, Layout::contiguous(0, values.size()));
    }
    void put(int rank, const Layout& there, std::span<const T> values, const Layout& here) const {
        if (!put_mapped(rank, there, values, here)) [[unlikely]]
            region_.put(rank, there, std::as_bytes(values), here, sizeof(T));
    }

    void get(int rank, const Layout& there, std::span<T> values) const {
        get(rank, there, values, Layout::contiguous(0, values.size()));
    }
    void get(int rank, const Layout& there, std::span<T> values, const Layout& here) const {
        if (!get_mapped(rank, there, values, here)) [[unlikely]]
            region_.get(rank, there, std::as_writable_bytes(values), here, sizeof(T));
    }

    /// These begin a put or a get, which is complete after the next barrier, or Runtime::flush that covers that rank.
    /// Until then `values` must stay alive, a put's must not change, and a get's must not be used. The layouts need not
    /// stay. docs/programming.md lists the few cases in which these calls wait.
    void start_put(int rank, std::size_t index, std::span<const T> values) const {
        if (T* target = region_.mapped<T>(rank, index, values.size())) [[likely]] {
            copy(target, values.data(), values.size());
        } else {
            region_.put(rank, index * sizeof(T), std::as_bytes(values), nullptr, started);
        }
    }
    void start_put(int rank, const Layout& there, std::span<const T> values) const {
        start_put(rank, there, values, Layout::contiguous(0, values.size()));
    }
    void start_put(int rank, const Layout& there, std::span<const T> values, const Layout& here) const {
        if (!put_mapped(rank, there, values, here)) [[unlikely]]
            region_.put(rank, there, std::as_bytes(values), here, sizeof(T), nullptr, started);
    }

    void start_get(int rank, std::size_t index, std::span<T> values) const {
        if (const T* source = region_.mapped_for_reading<T>(rank, index, values.size())) [[likely]] {
            copy(values.data(), source, values.size());
        } else {
            region_.get(rank, index * sizeof(T), std::as_writable_bytes(values), started);
        }
    }
    void start_get(int rank, const Layout& there, std::span<T> values) const {
        start_get(rank, there, values, Layout::contiguous(0, values.size()));
    }
    void start_get(int rank, const Layout& there, std::span<T> values, const Layout& here) const {
        if (!get_mapped(rank, there, values, here)) [[unlikely]]
            region_.get(rank, there, std::as_writable_bytes(values), here, sizeof(T), started);
    }

    /// A put, and then an atomic that sets that rank's `signals[signal_index]` to `signal`, or adds `signal` to it. A
    /// rank that sees the signal sees the data. It returns when `values` may be reused, and the signal arrives without
    /// a flush. `signals` must be of the same team, and may be this array.
    template <detail::AtomicInteger S>
    void put_signal(int rank, std::size_t index, std::span<const T> values, const Symmetric<S>& signals,
                    std::size_t signal_index, std::type_identity_t<S> signal, SignalOp op = SignalOp::set) const {
        T* const target = region_.mapped<T>(rank, index, values.size());
        S* const word = signals.signal_word(region_, rank, signal_index);
        if (target != nullptr && word != nullptr) [[likely]] {
            copy(target, values.data(), values.size());
            Symmetric<S>::apply_signal(*word, signal, op);
        } else {
            const detail::Region::Signal after = signals.describe_signal(signal_index, signal, op);
            region_.put(rank, index * sizeof(T), std::as_bytes(values), &after, {});
        }
    }
    template <detail::AtomicInteger S>
    void put_signal(int rank, const Layout& there, std::span<const T> values, const Symmetric<S>& signals,
                    std::size_t signal_index, std::type_identity_t<S> signal, SignalOp op = SignalOp::set) const {
        put_signal(rank, there, values, Layout::contiguous(0, values.size()), signals, signal_index, signal, op);
    }
    template <detail::AtomicInteger S>
    void put_signal(int rank, const Layout& there, std::span<const T> values, const Layout& here,
                    const Symmetric<S>& signals, std::size_t signal_index, std::type_identity_t<S> signal,
                    SignalOp op = SignalOp::set) const {
        region_.check_layouts(there, here, values.size());
        S* const word = signals.signal_word(region_, rank, signal_index);
        if (word != nullptr && put_mapped(rank, there, values, here)) [[likely]] {
            Symmetric<S>::apply_signal(*word, signal, op);
        } else {
            const detail::Region::Signal after = signals.describe_signal(signal_index, signal, op);
            region_.put(rank, there, std::as_bytes(values), here, sizeof(T), &after, {});
        }
    }

    /// Atomics on 32- and 64-bit integers; `add` and `fetch_add` also take float and double. Like `put`, these have
    /// taken effect after a flush or a barrier.
    void add(int rank, std::size_t index, T operand) const
        requires detail::AtomicNumber<T>
    {
        update<TENON_ATOMIC_ADD, false>(rank, index, operand);
    }
    void bit_and(int rank, std::size_t index, T operand) const
        requires detail::AtomicInteger<T>
    {
        update<TENON_ATOMIC_BIT_AND, false>(rank, index, operand);
    }
    void bit_or(int rank, std::size_t index, T operand) const
        requires detail::AtomicInteger<T>
    {
        update<TENON_ATOMIC_BIT_OR, false>(rank, index, operand);
    }
    void bit_xor(int rank, std::size_t index, T operand) const
        requires detail::AtomicInteger<T>
    {
        update<TENON_ATOMIC_BIT_XOR, false>(rank, index, operand);
    }

    /// These have taken effect when they return, and give the old value.
    T fetch_add(int rank, std::size_t index, T operand) const
        requires detail::AtomicNumber<T>
    {
        return update<TENON_ATOMIC_ADD, true>(rank, index, operand);
    }
    T fetch_and(int rank, std::size_t index, T operand) const
        requires detail::AtomicInteger<T>
    {
        return update<TENON_ATOMIC_BIT_AND, true>(rank, index, operand);
    }
    T fetch_or(int rank, std::size_t index, T operand) const
        requires detail::AtomicInteger<T>
    {
        return update<TENON_ATOMIC_BIT_OR, true>(rank, index, operand);
    }
    T fetch_xor(int rank, std::size_t index, T operand) const
        requires detail::AtomicInteger<T>
    {
        return update<TENON_ATOMIC_BIT_XOR, true>(rank, index, operand);
    }

    /// Swaps, for any type of 32 or 64 bits.
    T exchange(int rank, std::size_t index, T value) const
        requires detail::AtomicWord<T>
    {
        return update<TENON_ATOMIC_EXCHANGE, true>(rank, index, value);
    }

    /// Stores `desired` if the element has the bits of `expected`. Gives the old value either way.
    T compare_exchange(int rank, std::size_t index, T expected, T desired) const
        requires detail::AtomicWord<T>
    {
        return update<TENON_ATOMIC_COMPARE_EXCHANGE, true>(rank, index, desired, expected);
    }

    /// Waits until `holds(value)` for one of this rank's own elements, and returns that value. Runs handlers and tasks
    /// meanwhile. A put wakes nobody, so a wait that has gone to sleep notices it within a millisecond.
    template <std::predicate<T> Predicate>
        requires detail::Word<T>
    T wait_until(std::size_t index, Predicate holds) const {
        std::array<std::byte, sizeof(T)> seen{};
        auto check = [&, elements = local().data()] {
            const T value = load(elements[index]);
            seen = std::bit_cast<decltype(seen)>(value);
            return static_cast<bool>(holds(value));
        };
        region_.wait_until(index, check);
        return std::bit_cast<T>(seen);
    }

private:
    template <class Other>
    friend class Symmetric;

    using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

    static constexpr detail::RmaMode started{.waits = false};

    // These two check the arguments, and return false if that rank's memory is not mapped.
    [[nodiscard]] bool put_mapped(int rank, const Layout& there, std::span<const T> values, const Layout& here) const {
        region_.check_layouts(there, here, values.size());
        T* const target = region_.mapped<T>(rank, 0, there.extent());
        if (target == nullptr) return false;
        there.for_each_run_with(here, [target, source = values.data()](auto to, auto from, auto length) {
            copy(target + to, source + from, length);
        });
        return true;
    }
    [[nodiscard]] bool get_mapped(int rank, const Layout& there, std::span<T> values, const Layout& here) const {
        region_.check_layouts(there, here, values.size());
        const T* const source = region_.mapped<T>(rank, 0, there.extent());
        if (source == nullptr) return false;
        there.for_each_run_with(here, [source, target = values.data()](auto from, auto to, auto length) {
            copy(target + to, source + from, length);
        });
        return true;
    }

    // For an array that holds the signals of puts to `data`:
    [[nodiscard]] T* signal_word(const detail::Region& data, int rank, std::size_t index) const {
        T* const word = region_.mapped<T>(rank, index, 1);
        data.check_signals(region_);
        return word;
    }
    static void apply_signal(T& word, const T& signal, SignalOp op) {
        if (op == SignalOp::add) {
            std::atomic_ref(word).fetch_add(signal, std::memory_order_release);
        } else {
            std::atomic_ref(word).store(signal, std::memory_order_release);
        }
    }
    [[nodiscard]] detail::Region::Signal describe_signal(std::size_t index, const T& signal, SignalOp op) const {
        const std::uint32_t operation = op == SignalOp::add ? TENON_ATOMIC_ADD : TENON_ATOMIC_EXCHANGE;
        return {region_, index * sizeof(T), {operation, sizeof(T), std::bit_cast<Bits>(signal), 0, nullptr}};
    }

    static T load(T& element) {
        if constexpr (detail::Word<T>) {
            return std::atomic_ref(element).load(std::memory_order_acquire);
        } else {
            return element;
        }
    }

    static void copy(T* target, const T* source, std::size_t count) {
        if (count == 1) {
            std::memmove(static_cast<void*>(target), source, sizeof(T));
        } else {
            tenon_copy(target, source, count * sizeof(T));
        }
    }

    // A small value is passed by value, so that the fast path can keep it in a register.
    [[gnu::noinline]] void put_unmapped(int rank, std::size_t index,
                                        std::conditional_t<detail::Word<T>, T, const T&> value) const {
        region_.put(rank, index * sizeof(T), std::as_bytes(std::span(&value, 1)));
    }

    template <std::uint32_t operation, bool fetches>
    T update(int rank, std::size_t index, T operand, T expected = T{}) const {
        T* target = fetches ? region_.mapped_for_reading<T>(rank, index, 1) : region_.mapped<T>(rank, index, 1);
        if (target == nullptr) [[unlikely]]
            return update_unmapped(rank, index, operation, fetches, operand, expected);
        const std::atomic_ref word(*target);
        if constexpr (operation == TENON_ATOMIC_ADD) {
            return word.fetch_add(operand);
        } else if constexpr (operation == TENON_ATOMIC_BIT_AND) {
            return word.fetch_and(operand);
        } else if constexpr (operation == TENON_ATOMIC_BIT_OR) {
            return word.fetch_or(operand);
        } else if constexpr (operation == TENON_ATOMIC_BIT_XOR) {
            return word.fetch_xor(operand);
        } else if constexpr (operation == TENON_ATOMIC_EXCHANGE) {
            return word.exchange(operand);
        } else {
            word.compare_exchange_strong(expected, operand);
            return expected;
        }
    }

    [[gnu::noinline]] T update_unmapped(int rank, std::size_t index, std::uint32_t operation, bool fetches, T operand,
                                        T expected) const {
        if (std::floating_point<T> && operation == TENON_ATOMIC_ADD) operation = detail::atomic_float_add;
        std::uint64_t previous = 0;
        region_.atomic(rank, index * sizeof(T),
                       {operation, sizeof(T), std::bit_cast<Bits>(operand), std::bit_cast<Bits>(expected),
                        fetches ? &previous : nullptr});
        return std::bit_cast<T>(static_cast<Bits>(previous));
    }

    detail::Region region_;
};

}  // namespace tenon
