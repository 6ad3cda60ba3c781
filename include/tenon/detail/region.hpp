#pragma once

#include <tenon/mca/transport.h>
#include <tenon/detail/function_ref.hpp>
#include <tenon/detail/spin.hpp>
#include <tenon/export.hpp>
#include <tenon/layout.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

namespace tenon::base {
class Allocation;
}

namespace tenon::detail {

/// An atomic operation besides the TENON_ATOMIC_ values: an add on a float or a double. No transport is given it.
inline constexpr std::uint32_t atomic_float_add = 0x100;

/// Names a set of operations that can be flushed without the others, as OpenSHMEM's contexts can.
using RmaContext = std::uintptr_t;
inline constexpr RmaContext default_context = 0;

struct RmaMode {
    RmaContext context = default_context;
    bool waits = true;  ///< if not, the caller's buffer is in use until a flush
};

/// The untyped half of Symmetric<T>.
class TENON_API Region {
public:
    /// All that an inline access needs.
    struct View {
        const std::atomic<std::byte*>* heaps = nullptr;  ///< each rank's heap in this address space, or null; twice
        std::size_t offset = 0;                          ///< the same in every heap
        std::size_t count = 0;
        unsigned ranks = 0;
        std::byte* local = nullptr;
    };

    Region() = default;
    Region(const View& view, std::shared_ptr<base::Allocation> allocation) noexcept
        : view_(view), allocation_(std::move(allocation)) {}
    Region(Region&& other) noexcept
        : view_(std::exchange(other.view_, {})), allocation_(std::move(other.allocation_)) {}
    Region& operator=(Region other) noexcept {
        std::swap(view_, other.view_);
        allocation_.swap(other.allocation_);
        return *this;
    }
    ~Region() = default;

    [[nodiscard]] std::size_t count() const noexcept { return view_.count; }
    [[nodiscard]] std::byte* local() const noexcept { return view_.local; }

    /// Checks the range, and returns its local address. Returns null if that rank's memory is not mapped, or not yet:
    /// then use the calls below.
    template <class T>
    [[nodiscard]] T* mapped(int rank, std::size_t index, std::size_t count) const {
        return mapped_in<T>(view_.heaps, rank, index, count);
    }

    /// The same from the second table, for a read that a program may repeat until another rank has written. If that
    /// write may need this rank to poll, this rank's own entry stays null, and the calls below poll.
    template <class T>
    [[nodiscard]] T* mapped_for_reading(int rank, std::size_t index, std::size_t count) const {
        return mapped_in<T>(view_.heaps + view_.ranks, rank, index, count);
    }

    /// The word that a put sets, or adds to, after its data.
    struct Signal {
        const Region& region;
        std::size_t offset;
        tenon_atomic atomic;
    };

    /// Throws UsageError unless that region, which holds signals, is of the same team.
    void check_signals(const Region& signals) const {
        if (signals.view_.heaps != view_.heaps) [[unlikely]]
            throw_other_team();
    }

    /// Offsets are in bytes from the start of the region.
    [[gnu::cold]] void put(int rank, std::size_t offset, std::span<const std::byte> source) const;
    [[gnu::cold]] void get(int rank, std::size_t offset, std::span<std::byte> target) const;
    [[gnu::cold]] void atomic(int rank, std::size_t offset, const tenon_atomic& atomic) const;

    /// `signal` may be null.
    [[gnu::cold]] void put(int rank, std::size_t offset, std::span<const std::byte> source, const Signal* signal,
                           RmaMode mode) const;
    [[gnu::cold]] void get(int rank, std::size_t offset, std::span<std::byte> target, RmaMode mode) const;
    void atomic(int rank, std::size_t offset, const tenon_atomic& atomic, RmaContext context) const;

    /// After the next flush, `fetched` has the old word.
    void start_atomic(int rank, std::size_t offset, const tenon_atomic& atomic, void* fetched,
                      RmaContext context) const;

    /// Throws UsageError unless the two layouts have the same size, `there` fits in the region, and `here` fits in
    /// `count` elements.
    void check_layouts(const Layout& there, const Layout& here, std::size_t count) const;

    /// The layouts must have passed `check_layouts`. Their unit is an element of `element` bytes.
    void put(int rank, const Layout& there, std::span<const std::byte> source, const Layout& here,
             std::size_t element) const;
    void get(int rank, const Layout& there, std::span<std::byte> target, const Layout& here, std::size_t element) const;
    void put(int rank, const Layout& there, std::span<const std::byte> source, const Layout& here, std::size_t element,
             const Signal* signal, RmaMode mode) const;
    void get(int rank, const Layout& there, std::span<std::byte> target, const Layout& here, std::size_t element,
             RmaMode mode) const;

    /// Waits until `holds()`, which reads `words` words. It first spins inline, so that after a short wait the caller
    /// can reply sooner.
    template <class Holds>
    void wait_until(std::size_t index, Holds& holds, std::size_t words = 1) const {
        check_wait(index);
        if (holds()) return;
        for (std::size_t looks = begin_wait() / words; looks != 0; --looks) {
            if (holds()) return;
            speculation_barrier();
        }
        go_on_waiting(FunctionRef<bool()>(holds));
    }

private:
    template <class T>
    T* mapped_in(const std::atomic<std::byte*>* heaps, int rank, std::size_t index, std::size_t count) const {
        if (static_cast<unsigned>(rank) >= view_.ranks || index > view_.count || count > view_.count - index)
            [[unlikely]] {
            throw_out_of_range(rank, index, count);
        }
        std::byte* heap = heaps[static_cast<unsigned>(rank)].load(std::memory_order_acquire);
        if (heap == nullptr) [[unlikely]]
            return nullptr;
        return reinterpret_cast<T*>(heap + view_.offset) + index;
    }

    void check_wait(std::size_t index) const;

    /// Returns how many reads to spin for, before waiting in the progress engine.
    [[nodiscard]] unsigned begin_wait() const;
    void go_on_waiting(FunctionRef<bool()> holds) const;

    [[noreturn, gnu::cold]] void throw_out_of_range(int rank, std::size_t index, std::size_t count) const;
    [[noreturn, gnu::cold]] static void throw_other_team();

    View view_;
    std::shared_ptr<base::Allocation> allocation_;
};

}  // namespace tenon::detail
