#pragma once

#include <tenon/mca/transport.h>
#include <tenon/detail/function_ref.hpp>
#include <tenon/detail/spin.hpp>
#include <tenon/export.hpp>
#include <tenon/layout.hpp>

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>

namespace tenon::base {
class Allocation;
}

namespace tenon::detail {

/// The untyped half of Symmetric<T>.
class TENON_API Region {
public:
    /// All that an inline access needs.
    struct View {
        const std::atomic<std::byte*>* heaps = nullptr;  ///< each rank's heap in this address space, or null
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
        if (static_cast<unsigned>(rank) >= view_.ranks || index > view_.count || count > view_.count - index)
            [[unlikely]] {
            throw_out_of_range(rank, index, count);
        }
        std::byte* heap = view_.heaps[static_cast<unsigned>(rank)].load(std::memory_order_acquire);
        if (heap == nullptr) [[unlikely]]
            return nullptr;
        return reinterpret_cast<T*>(heap + view_.offset) + index;
    }

    /// Offsets are in bytes from the start of the region.
    [[gnu::cold]] void put(int rank, std::size_t offset, std::span<const std::byte> source) const;
    [[gnu::cold]] void get(int rank, std::size_t offset, std::span<std::byte> target) const;
    [[gnu::cold]] void atomic(int rank, std::size_t offset, const tenon_atomic& atomic) const;

    /// Throws UsageError unless the two layouts have the same size, `there` fits in the region, and `here` fits in
    /// `count` elements.
    void check_layouts(const Layout& there, const Layout& here, std::size_t count) const;

    /// The layouts must have passed `check_layouts`. Their unit is an element of `element` bytes.
    void put(int rank, const Layout& there, std::span<const std::byte> source, const Layout& here,
             std::size_t element) const;
    void get(int rank, const Layout& there, std::span<std::byte> target, const Layout& here, std::size_t element) const;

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
    void check_wait(std::size_t index) const;

    /// Returns how many reads to spin for, before waiting in the progress engine.
    [[nodiscard]] unsigned begin_wait() const;
    void go_on_waiting(FunctionRef<bool()> holds) const;

    [[noreturn, gnu::cold]] void throw_out_of_range(int rank, std::size_t index, std::size_t count) const;

    View view_;
    std::shared_ptr<base::Allocation> allocation_;
};

}  // namespace tenon::detail
