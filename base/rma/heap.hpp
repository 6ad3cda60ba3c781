#pragma once

#include "base/rma/free_ranges.hpp"
#include "framework/transport/transport.hpp"
#include "utils/mapping.hpp"

#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <span>

namespace tenon::base {

/// This rank's symmetric heap. Its address space is reserved once, and pages are committed as blocks are allocated.
/// Free memory always reads as zeros.
class Heap {
public:
    /// `provider` is the transport that supplies the memory. If it is null, the heap is private memory. The program's
    /// allocations may use `limit` bytes. Components get `spare` more, so that a full heap does not stop a collective.
    Heap(framework::Transport* provider, std::size_t limit, std::size_t spare = 0);

    [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
    [[nodiscard]] framework::Transport* provider() const { return provider_; }
    [[nodiscard]] std::size_t limit() const { return limit_; }
    [[nodiscard]] std::size_t used() const;

    /// Allocates a range of offsets, without committing its pages. `size` is a multiple of utils::false_sharing_size.
    /// With a `lowest` of `limit()`, the range comes from the spare part.
    std::optional<std::size_t> take(std::size_t size, std::size_t alignment, std::size_t lowest);

    /// Backs a range with memory. Throws OutOfMemory.
    void commit(std::size_t offset, std::size_t size);

    /// Frees a range. `was_committed` is false if `commit` failed or was never called.
    void give_back(std::size_t offset, std::size_t size, bool was_committed);

    /// The listener is called for each committed block that is freed, before its pages are released, with no lock of
    /// the heap held.
    void before_giving_back(std::function<void(std::span<std::byte>)> listener) { listener_ = std::move(listener); }

private:
    framework::Transport* provider_;
    utils::Mapping private_memory_;
    std::span<std::byte> bytes_;
    mutable std::mutex mutex_;  // guards `free_` and `used_`; held during the provider's `decommit`
    std::size_t limit_;
    FreeRanges free_;
    std::size_t used_ = 0;
    std::function<void(std::span<std::byte>)> listener_;
};

/// A heap large enough that the machine's memory runs out first, within what the process's limits allow.
std::size_t default_heap_size(int local_ranks);

}  // namespace tenon::base
